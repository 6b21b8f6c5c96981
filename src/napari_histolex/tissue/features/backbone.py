"""Running a timm model on tiles. This is the only module that imports torch."""

import hashlib
from concurrent.futures import Future
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import timm
import torch
from cachetools import LRUCache, cachedmethod
from torch.nn.functional import interpolate

from ...base.errors import HistolexError

_KEPT_BYTES = 512 << 20  # about 200 megapixels for a small transformer
_SIDE_WITHOUT_PATCHES = 16  # the input pixels along a token, for a convolutional network


class Backbone:
    """A middle and the last stage of a network, for each token of a tile."""

    def __init__(self, weights: Path) -> None:
        self._device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
        self._kept: LRUCache = LRUCache(_KEPT_BYTES, lambda tokens: tokens.nbytes)
        self._keeping, self._running = Lock(), Lock()
        self._waiting: list[tuple[np.ndarray, tuple[int, int], Future[np.ndarray]]] = []
        try:
            self._network = _network(weights).to(self._device)
            stages, config = len(self._network.feature_info), self._network.pretrained_cfg
            self._stages = sorted({(stages - 1) // 2, stages - 1})
            self._mean, self._std = (
                torch.tensor(config[key]).view(-1, 1, 1).to(self._device) for key in ("mean", "std")
            )
            patch = getattr(getattr(self._network, "patch_embed", None), "patch_size", (0,))[0]
            self._side = patch if patch >= 8 else _SIDE_WITHOUT_PATCHES
            self.width = self._run(np.zeros((1, 64, 96, 3), np.uint8), (2, 3)).shape[-1]
        except Exception as error:  # a model can be unfit in as many ways as there are architectures
            cause = str(error).partition("\n")[0]
            raise HistolexError(
                f"The encoder in {weights.parent} cannot be used ({cause}); check its files, or choose another."
            ) from error

    @cachedmethod(
        lambda self: self._kept,
        lambda self, pixels, shape: (hashlib.sha256(np.ascontiguousarray(pixels)).digest(), shape),
        lambda self: self._keeping,
    )
    def tokens(self, pixels: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
        """(rows, columns, width) for a grid of this shape. The tiles that threads wait with are run as one batch."""
        result: Future[np.ndarray] = Future()
        self._waiting.append((pixels, shape, result))
        with self._running:
            if not result.done():
                waiting = [self._waiting.pop() for _ in range(len(self._waiting))]
                alike = [each for each in waiting if each[1] == shape]
                self._waiting.extend(each for each in waiting if each[1] != shape)
                try:
                    for each, tokens in zip(
                        alike, self._run(np.stack([each[0] for each in alike]), shape), strict=True
                    ):
                        each[2].set_result(tokens.copy())
                except BaseException as error:
                    for each in alike:
                        each[2].set_exception(error)
        return result.result()

    @torch.inference_mode()
    def _run(self, tiles: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
        batch = torch.from_numpy(tiles).to(self._device).permute(0, 3, 1, 2) / 255
        batch = interpolate(batch, [n * self._side for n in shape], mode="bilinear", antialias=True)
        maps = self._network.forward_intermediates(
            (batch - self._mean) / self._std, indices=self._stages, norm=True, stop_early=True, intermediates_only=True
        )
        on_grid = [interpolate(each, shape, mode="bilinear", antialias=True) for each in maps]
        return torch.cat(on_grid, 1).permute(0, 2, 3, 1).cpu().numpy()


def _network(weights: Path) -> Any:
    # Given a folder alone, timm might prefer another of its files, which the checksum does not cover.
    def build(**form: Any) -> Any:
        return timm.create_model(f"local-dir:{weights.parent}", checkpoint_path=weights, **form).eval()

    try:
        return build(dynamic_img_size=True)
    except TypeError:  # only transformers take that argument
        return build()


_loading = Lock()


def backbone(weights: Path, checksum: str) -> Backbone:
    """The last one stays loaded, with the tokens that it has kept."""
    with _loading:
        return _loaded(weights, checksum)


@lru_cache(maxsize=1)
def _loaded(weights: Path, checksum: str) -> Backbone:
    return Backbone(weights)
