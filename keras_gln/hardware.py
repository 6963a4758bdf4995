"""Which narrow number formats this CPU computes natively, as NumPy found when it was imported."""

from numpy._core._multiarray_umath import __cpu_features__


def has_bfloat16() -> bool:
    return bool(__cpu_features__.get("AVX512BF16"))
