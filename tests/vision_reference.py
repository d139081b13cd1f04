"""The extractor's definition, written plainly on SciPy and scikit-image."""

import numpy as np
from scipy import ndimage
from skimage import measure


def convolve(frame, params, kernel_size, layers):
    x = frame / 255
    for layer in np.reshape(params, (layers, -1)):
        weights = layer[:-3].reshape(3, 3, kernel_size, kernel_size)
        outputs = [
            sum(ndimage.correlate(x[..., i], weights[o, i], mode="nearest") for i in range(3))
            for o in range(3)
        ]
        x = x + np.dstack(outputs) + layer[-3:]
    return x


def quantise(x, bits):
    return np.clip(np.floor(x * 2**bits), 0, 2**bits - 1).astype(int)


def describe(levels, bits, connectivity=8, min_side=2):
    """Return the descriptors, and the label image with -1 for dropped regions."""
    height, width, _ = levels.shape
    regions = measure.label(levels @ [1, 256, 65536], background=-1, connectivity=connectivity // 4)
    rows, labels = [], np.full((height, width), -1)
    for region in sorted(measure.regionprops(regions), key=lambda r: tuple(r.coords[0])):
        h, w = region.image.shape
        if min(h, w) < min_side:
            continue
        labels[tuple(region.coords.T)] = len(rows)
        row, column = region.centroid
        rows.append(
            [
                *(2 * levels[tuple(region.coords[0])] / (2**bits - 1) - 1),
                2 * (column + 0.5) / width - 1,
                2 * (row + 0.5) / height - 1,
                2 * region.area / (height * width) - 1,
                2 * w / width - 1,
                2 * h / height - 1,
                2 * region.area_bbox / (height * width) - 1,
                np.log(w / h) / np.log(max(height, width, 2)),
                2 * region.extent - 1,
            ]
        )
    return np.reshape(rows, (-1, 11)), labels


def random_frame(rng, height, width):
    """Blocks of a few colours with ragged edges, so that regions wind, merge and repeat rows."""
    palette = rng.integers(0, 256, (rng.integers(2, 6), 3), dtype=np.uint8)
    rows = np.cumsum(rng.random(height) < rng.choice([0.1, 0.5, 1]))
    columns = np.cumsum(rng.random(width) < rng.choice([0.1, 0.5, 1]))
    cells = rng.integers(len(palette), size=(height + 1, width + 1))[rows][:, columns]
    if rng.random() < 0.5:
        for row, shift in enumerate(np.cumsum(rng.integers(-2, 3, height))):
            cells[row] = np.roll(cells[row], shift)
    return palette[cells]
