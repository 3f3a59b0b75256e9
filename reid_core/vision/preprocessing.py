"""From RGB pixels to the numbers that a network was trained on."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Preprocessing:
    """Channels are put in the order ``colour``, and become (value / scale - mean) / deviation."""

    colour: Literal["rgb", "bgr"] = "rgb"
    scale: float = 1.0
    mean: tuple[float, float, float] = (0.0, 0.0, 0.0)
    deviation: tuple[float, float, float] = (1.0, 1.0, 1.0)

    def __call__(self, images: NDArray[np.uint8]) -> NDArray[np.float32]:
        """Apply it to (images, height, width, 3) in RGB. The shape stays as it is."""
        ordered = images[..., ::-1] if self.colour == "bgr" else images
        # Channel by channel, as NumPy is slow along an axis of three, and most networks want this.
        planes = ordered.transpose(0, 3, 1, 2).astype(np.float32, order="C")
        if self != Preprocessing(self.colour):
            planes /= self.scale
            planes -= np.array(self.mean, np.float32)[:, None, None]
            planes /= np.array(self.deviation, np.float32)[:, None, None]
        return planes.transpose(0, 2, 3, 1)

    def __str__(self) -> str:
        text = f"{self.colour.upper()} from 0 to {255 / self.scale:g}"
        if self != Preprocessing(self.colour, self.scale):
            text += f", less {self.mean}, over {self.deviation}"
        return text


IMAGENET = Preprocessing("rgb", 255.0, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
