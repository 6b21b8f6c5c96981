from ._dfdl import DFDL as DFDL
from ._lasso import lasso as lasso
from ._learning import LearnedDictionary as LearnedDictionary
from ._learning import learn_dictionary as learn_dictionary
from ._omp import omp as omp
from ._residuals import ResidualCoder as ResidualCoder
