"""The package's metadata. pyproject.toml holds the tools' settings."""

import re
from pathlib import Path

from setuptools import find_packages, setup

HERE = Path(__file__).parent
VERSION = re.findall(r'__version__ = "(.*)"', (HERE / "cpn_tf/__init__.py").read_text())[0]
SERVE = ["aiohttp>=3.10"]
READ = ["onnxruntime>=1.20", "rapidocr>=3.10,<4"]

setup(
    name="cpn-tf",
    version=VERSION,
    description="Finds every character in a photo, and the text lines on business cards",
    long_description=(HERE / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="MIT",
    # Colab has Python 3.13 and TensorFlow 2.20, which sets these lower bounds.
    python_requires=">=3.13",
    packages=find_packages(include=["cpn_tf", "cpn_tf.*"]),
    package_data={"cpn_tf": ["py.typed", "sample.jpg", "configs/*", "weights/*/*"]},
    entry_points={"console_scripts": ["cpn-tf = cpn_tf.__main__:main"]},
    install_requires=[
        "filelock>=3.15",
        "huggingface_hub>=0.24",
        "keras>=3.13",
        "matplotlib>=3.8",
        "numpy>=2.1,<2.6",  # TensorFlow 2.22 fails to import with 2.6.
        "opencv-python-headless>=4.12",
        "orjson>=3.10",
        "pillow>=11.3",
        "pillow-heif>=1",
        "platformdirs>=4",
        "pypdfium2>=5",
        "pyyaml>=6",
        "safetensors>=0.4",
        "tabulate>=0.9",
        "tensorboard>=2.20",
        "tensorflow>=2.20",
        "tqdm>=4.66",
        "urllib3>=2",
    ],
    extras_require={
        "gpu": ["tensorflow[and-cuda]>=2.20"],
        "read": READ,
        "serve": SERVE,
        "test": [
            *READ,
            *SERVE,
            "hypothesis",
            "import-linter>=2.18",
            "ipykernel",
            "mypy",
            "nbclient",
            "pycocotools",
            "pytest",
            "pytest-xdist",
            "shapely",
            "ruff",
            "types-PyYAML",
            "types-tabulate",
            "types-tqdm",
        ],
        "benchmark": [*READ, *SERVE, "faker", "psutil"],
    },
)
