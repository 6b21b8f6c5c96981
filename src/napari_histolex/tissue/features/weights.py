"""Finding a pretrained encoder's weights, and fetching them when the user asks."""

from importlib.util import find_spec
from pathlib import Path

from ...base.errors import HistolexError
from ...progress import Cancelled, Progress

WEIGHTS, CONFIG = "model.safetensors", "config.json"


def weights_file(name: str) -> Path:
    """The encoder's weights on this machine, beside its `CONFIG`. It never uses the network."""
    if found := _local(name):
        return found
    raise HistolexError(
        f"The encoder {name} is not on this machine; download it with `histolex fetch-encoder {name}`, "
        "or with Download in the Train step."
    )


def download_size(name: str) -> int:
    """The bytes that `fetch_encoder` would download, which it asks the hub; 0 where the encoder is here already."""
    if _local(name):
        return 0
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    repository = _repository(name)
    try:
        return get_hf_file_metadata(hf_hub_url(repository, WEIGHTS)).size or 1
    except Exception as error:  # the hub's and its HTTP client's errors share no base
        raise _unavailable(name, error) from error


def fetch_encoder(name: str, progress: Progress | None = None) -> Path:
    """Download an encoder from the Hugging Face hub into its cache, unless it is there, and give its folder.

    Parameters
    ----------
    name
        A timm model's name, `hf-hub:OWNER/MODEL`, or a folder with `config.json` and `model.safetensors`.
    progress
        Is told the size, and can cancel.

    Examples
    --------
    >>> fetch_encoder("vit_small_patch14_dinov2.lvd142m")  # doctest: +SKIP
    """
    if size := download_size(name):
        from huggingface_hub import hf_hub_download
        from tqdm.auto import tqdm

        part = (progress or Progress()).part(0, 1, f"Downloading {name}, {size / 1e6:,.0f} MB")

        class Bar(tqdm):
            def update(self, n: float | None = 1) -> bool | None:
                part.update(min(self.n / size, 1))
                return super().update(n)

        part.update(0)
        try:
            for file in (CONFIG, WEIGHTS):
                hf_hub_download(_repository(name), file, tqdm_class=Bar)
        except Cancelled:
            raise
        except Exception as error:
            raise _unavailable(name, error) from error
    return weights_file(name).parent


def _local(name: str) -> Path | None:
    if not find_spec("timm"):
        raise HistolexError(
            'An encoder needs timm and torch; install them with `pip install ".[deep]"` in Histolex\'s folder.'
        )
    folder = Path(name).expanduser()
    if folder.is_dir() or folder.is_absolute() or name.startswith("."):
        if missing := [file for file in (CONFIG, WEIGHTS) if not (folder / file).is_file()]:
            raise HistolexError(
                f"The encoder's folder {folder} has no {missing[0]}; give a timm model that is saved as safetensors."
            )
        return folder / WEIGHTS
    from huggingface_hub import try_to_load_from_cache

    config, weights = (try_to_load_from_cache(_repository(name), file) for file in (CONFIG, WEIGHTS))
    return Path(weights) if isinstance(config, str) and isinstance(weights, str) else None


def _repository(name: str) -> str:
    from huggingface_hub.utils import validate_repo_id
    from timm import get_pretrained_cfg

    try:
        if (plain := name.removeprefix("hf-hub:").removeprefix("hf_hub:")) == name and "/" not in name:
            plain = getattr(get_pretrained_cfg(name), "hf_hub_id", None) or ""
        validate_repo_id(plain)
    except RuntimeError, ValueError:
        raise HistolexError(
            f"The encoder {name} is neither a folder nor a pretrained timm model; check its spelling."
        ) from None
    return plain


def _unavailable(name: str, error: Exception) -> HistolexError:
    return HistolexError(
        f"The encoder {name} could not be downloaded as safetensors ({type(error).__name__}); check the name, the "
        "connection and your access to it on Hugging Face, or give a folder that holds it."
    )
