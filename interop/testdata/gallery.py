"""Writes datasets for the browser tests: landscapes with balloons, their masks and boxes, and other media."""

import io
import json
import os
import sys
import wave

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image, ImageDraw, ImageFilter

out, rows, width = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
height = width * 3 // 4
rng = np.random.default_rng(7)
# The sky above, the sky at the horizon, and the nearest land.
SCENES = {
    "mountain": ((58, 112, 190), (214, 228, 240), (38, 62, 74)),
    "desert": ((70, 140, 205), (250, 226, 186), (176, 96, 44)),
    "forest": ((110, 160, 200), (232, 238, 216), (22, 68, 36)),
    "sunset": ((56, 46, 110), (255, 160, 84), (36, 20, 44)),
    "glacier": ((30, 80, 140), (196, 226, 240), (150, 186, 212)),
}


def noise(shape, cells, octaves, gain=0.5):
    total = np.zeros(shape)
    for octave in range(octaves):
        coarse = rng.normal(size=(cells[0] << octave, cells[1] << octave)).astype("f")
        total += np.asarray(Image.fromarray(coarse).resize(shape[::-1], Image.BICUBIC)) * gain**octave
    return total


def landscape(scene):
    above, horizon, land = (np.array(colour, float) for colour in SCENES[scene])
    y = np.linspace(0, 1, height)[:, None] * np.ones(width)
    pixels = above + (horizon - above) * np.clip(y / 0.6, 0, 1)[..., None]
    clouds = np.clip(noise(y.shape, (5, 2), 6, 0.55) * 0.4 - 0.05, 0, 0.8)[..., None]
    pixels += ((horizon + 255) / 2 - pixels) * clouds
    rough = 0.3 if scene == "desert" else 0.52
    for depth in (0.3, 0.5, 0.75, 1):
        ridge = 0.36 + 0.44 * depth + 0.05 * noise((1, width), (1, 4), 7, rough)
        relief = np.gradient(noise(y.shape, (4, 6), 6, rough), axis=1) * width * 0.22 * depth
        colour = horizon + (land - horizon) * depth + (relief + np.clip(0.12 + ridge - y, -0.2, 1) * -70)[..., None]
        pixels += (colour - pixels) * np.clip((y - ridge) * height, 0, 1)[..., None]
    return Image.fromarray(np.clip(pixels + rng.normal(0, 2, pixels.shape), 0, 255).astype("uint8"))


def add_balloon(photo, mask, number):
    r = int(width * rng.uniform(0.045, 0.085))
    x, y = int(width * (0.3 * number - 0.1 + rng.uniform(-0.05, 0.05))), int(height * rng.uniform(0.16, 0.4))
    shape = Image.new("L", photo.size)
    pen = ImageDraw.Draw(shape)
    pen.ellipse((x - r, y - r, x + r, y + r), 255)
    pen.polygon([(x - r * 0.8, y + r * 0.6), (x + r * 0.8, y + r * 0.6), (x + r * 0.18, y + r * 1.4), (x - r * 0.18, y + r * 1.4)], 255)
    pen.rectangle((x - r * 0.13, y + r * 1.5, x + r * 0.13, y + r * 1.7), 255)
    across = np.clip((np.arange(width) - x) / r, -1, 1)
    stripes = np.where((np.sin(np.arcsin(across) * 7) > 0)[:, None], rng.permutation([225, 60, 50]), [245, 230, 190])
    cloth = np.broadcast_to(stripes * (0.8 - 0.25 * across)[:, None], (height, width, 3))
    photo.paste(Image.fromarray(np.clip(cloth, 0, 255).astype("uint8")), mask=shape.filter(ImageFilter.GaussianBlur(0.6)))
    mask.paste(number, mask=shape)
    return [x - r, y - r, 2 * r, round(2.7 * r)]


def encoded(picture, kind, **options):
    data = io.BytesIO()
    picture.save(data, kind, **options)
    return data.getvalue()


def write(path, columns, features=None):
    os.makedirs(os.path.dirname(f"{out}/{path}"), exist_ok=True)
    metadata = features and {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(pa.table(columns, metadata=metadata), f"{out}/{path}")


names = list(SCENES)
labels = [int(rng.choice(5, p=[0.32, 0.24, 0.2, 0.14, 0.1])) for _ in range(rows)]
images, masks, objects = [], [], []
for row, label in enumerate(labels):
    photo, mask = landscape(names[label]), Image.new("L", (width, height))
    boxes = [add_balloon(photo, mask, number) for number in rng.permutation([1, 2, 3])[: 1 + row % 3].tolist()]
    images.append({"bytes": encoded(photo, "JPEG", quality=88), "path": f"IMG_{row:04}.jpg"})
    masks.append({"bytes": encoded(mask, "PNG"), "path": f"IMG_{row:04}.png"})
    objects.append({"bbox": boxes, "category": ["balloon"] * len(boxes)})
columns = {
    "label": [None if row == 5 else label for row, label in enumerate(labels)],
    "caption": [f"{['One balloon', 'Two balloons', 'Three balloons'][row % 3]} over the {names[label]}, flight {row}" for row, label in enumerate(labels)],
    "score": np.round(rng.beta(5, 2, rows), 2),
    "reviewed": rng.random(rows) < 0.7,
}
features = {"image": {"_type": "Image"}, "label": {"_type": "ClassLabel", "names": names}}
write("balloons/data/train-00000-of-00001.parquet", {"image": images, **columns}, features)
write("segments/t.parquet", {"image": images, "mask": masks, "label": columns["label"], "objects": objects}, features)

sound = io.BytesIO()
with wave.open(sound, "wb") as w:
    w.setparams((1, 2, 8000, 0, "NONE", ""))
    w.writeframes((np.sin(np.arange(24000) / 3) * 500).astype("<i2").tobytes())
turned = Image.Exif()
turned[0x0112] = 6
photo = landscape("forest")
media = {
    "scan.tiff": encoded(photo, "TIFF", compression="tiff_lzw"),
    "old.bmp": encoded(landscape("desert"), "BMP"),
    "new.webp": encoded(landscape("sunset"), "WEBP"),
    "tiny.gif": encoded(photo.resize((16, 12)), "GIF"),
    "turned.jpg": encoded(photo.rotate(90, expand=True), "JPEG", exif=turned),
    "cut.png": encoded(photo, "PNG")[:200],
    "vast.png": encoded(Image.new("1", (9000, 9000)), "PNG"),
    "shape.svg": b'<svg xmlns="http://www.w3.org/2000/svg" width="40" height="30"><circle cx="20" cy="15" r="10" fill="teal"/></svg>',
    "tone.wav": sound.getvalue(),
    "clip.webm": sys.stdin.buffer.read(),
    "notes.md": "# Grüße\n\n日本語 too.\n".encode(),
    "code.py": "print('héllo')\n".encode(),
    "data.bin": bytes(range(256)),
}
wide = {f"c{n}": [f"value {n} of {name}" for name in media] for n in range(16)}
write("media/t.parquet", {"path": list(media), "content": list(media.values()), "caption": ["A long caption. " * 40 + "The end."] * len(media), **wide})
