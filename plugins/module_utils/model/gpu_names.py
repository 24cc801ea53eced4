"""The GPU vocabulary, as data. A name that is not here is still read word by word, and can still be rented."""

from __future__ import annotations

# Words that say nothing about which GPU it is: makers, chips and modes.
FILLER_WORDS = frozenset(
    {"NVIDIA", "TESLA", "GEFORCE", "AMD", "INSTINCT", "GH100", "GA100", "AD102", "HBM2", "HBM3", "HBM3E"}
    | {"COMPUTE", "MODE"}
)
FORMS = {"SXM": "SXM", "HGX": "SXM", "PCIE": "PCIE", "NVLINK": "NVLINK", "NVL": "NVLINK"}

# Models that come with one size of memory, in GB, for clouds that leave it out.
USUAL_MEMORY_GB = {
    "A10": 24,
    "A10G": 24,
    "A30": 24,
    "A40": 48,
    "B200": 180,
    "GH200": 96,
    "H100": 80,
    "H200": 141,
    "L4": 24,
    "L40": 48,
    "L40S": 48,
    "MI300X": 192,
    "P4": 8,
    "P100": 16,
    "RTX-4090": 24,
    "RTX-6000-ADA": 48,
    "RTX-A4000": 16,
    "RTX-A5000": 24,
    "RTX-A6000": 48,
    "RTX-PRO-6000": 96,
    "T4": 16,
    "T4G": 16,
}

MODELS = (*USUAL_MEMORY_GB, "A100", "B300", "GB200", "GB300", "MI325X", "MI355X", "RTX-3090", "RTX-5090", "V100")

# The models that are not NVIDIA's.
OTHER_MAKERS = {"amd": r"MI[0-9]|RADEON", "intel": r"GAUDI|INTEL", "google": r"TPU", "aws": r"TRAINIUM"}

# Other names of a model, without hyphens or a leading RTX.
MODEL_ALIASES = {"6000PRO": "RTX-PRO-6000", "PROSERVER6000": "RTX-PRO-6000", "A6000ADA": "RTX-6000-ADA"}

# Names whose words do not say all that they mean. An OCI shape stands here without VM. or BM. and its count.
SPELLINGS = {
    "nvidia-tesla-a100": "A100-SXM-40GB",
    "nvidia-a100-80gb": "A100-SXM-80GB",
    "nvidia-h100-80gb": "H100-SXM-80GB",
    "nvidia-h100-mega-80gb": "H100-SXM-80GB",
    "nvidia-h200-141gb": "H200-SXM-141GB",
    "nvidia-b200": "B200-SXM",
    "nvidia-tesla-v100": "V100-SXM-16GB",
    "gpu2": "P100-16GB",
    "gpu3": "V100-SXM-16GB",
    "gpu4": "A100-SXM-40GB",
    "gpu.b4": "A100-SXM-40GB",
    "gpu.gm4": "A100-SXM-80GB",
    "gpu.a100-v2": "A100-SXM-80GB",
    "gpu.a100.b40g": "A100-40GB",
    "gpu.gu1": "A10",
    "gpu.rtxpro": "RTX-PRO-6000",
    "gpu.h100": "H100-SXM-80GB",
    "gpu.h200": "H200-SXM-141GB",
    "gpu.b200": "B200-SXM",
}

# Older than Turing, which NVIDIA's open kernel modules need.
NEED_PROPRIETARY_DRIVER = ("P4", "P100", "V100")
