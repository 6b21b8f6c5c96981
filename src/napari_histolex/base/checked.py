"""The bases of settings objects and of what files record."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from .errors import HistolexError


class Checked(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class CheckedSettings(Checked):
    def changed(self, **changes: Any) -> Self:
        """A checked copy with other values."""
        try:
            return type(self)(**{**self.model_dump(), **changes})
        except ValidationError as error:
            fault = error.errors()[0]
            if fault["type"] == "extra_forbidden":
                fault["msg"] = f"the settings are {', '.join(type(self).model_fields)}"
            raise HistolexError(
                f"The setting {fault['loc'][0]} cannot be {fault['input']!r}: {fault['msg'].lower()}."
            ) from None
