"""Samples of both sides, perhaps of several densities, as one set of coded rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from tsum_spark.core.arrays import BoolArray, FloatArray, IntArray
from tsum_spark.core.encoding import NEGATIVE_WEIGHT, EncodedSample, encode_column
from tsum_spark.core.explain.cells import RowWeights


@dataclass(frozen=True)
class Stratum:
    sample: EncodedSample
    in_window: bool
    unit: float  # the table's weight that counts as 1 in the search: that of one event, or of one sampled row
    density: float = 1.0  # relative to the side's first sample


@dataclass(frozen=True)
class PooledSample:
    strata: Sequence[Stratum]
    are_event_counts: bool

    @property
    def is_complete(self) -> bool:
        return all(stratum.sample.is_complete for stratum in self.strata)

    @property
    def row_count(self) -> int:
        return sum(stratum.sample.row_count for stratum in self.strata)

    @cached_property
    def in_window(self) -> BoolArray:
        return np.concatenate([np.full(len(stratum.sample.weights), stratum.in_window) for stratum in self.strata])

    @cached_property
    def weights(self) -> RowWeights:
        observed = np.concatenate([stratum.sample.weights * stratum.density / stratum.unit for stratum in self.strata])
        # Rounding removes the last digits, which depend on the weight's unit.
        observed = observed.astype(np.float32).astype(np.float64)
        expansion_factors = np.concatenate(
            [np.full(len(stratum.sample.weights), 1 / stratum.density) for stratum in self.strata]
        )
        return RowWeights(
            observed * self.in_window, observed * ~self.in_window, expansion_factors, self.are_event_counts
        )

    @cached_property
    def amounts(self) -> FloatArray:
        """[amount, row]: the numerators and the denominators. For a count or a sum, it and its magnitudes."""
        return np.hstack([_get_row_amounts(stratum.sample) for stratum in self.strata])

    def fold_negative_weights(self) -> RowWeights:
        """Return positive weights for a sum with negative amounts, such as refunds, as the search takes no others.

        Each side's negative amounts move to the other side, scaled to its size. That keeps every group's excess.
        """
        weights, samples = self.weights, [stratum.sample for stratum in self.strata]
        negative_shares = np.concatenate(
            [sample.amounts.get(NEGATIVE_WEIGHT, 0) / sample.weights for sample in samples]
        )
        if not negative_shares.any():
            return weights
        growth = (weights.window @ weights.expansion_factors) / (weights.baseline @ weights.expansion_factors)
        return replace(
            weights,
            window=weights.window * (1 - negative_shares) + weights.baseline * negative_shares * growth,
            baseline=weights.baseline * (1 - negative_shares) + weights.window * negative_shares / growth,
        )

    def merge_column(self, index: int) -> tuple[IntArray, pa.Array]:
        """Each row's index into the values of all strata, which are sorted, with null last."""
        dictionaries = [stratum.sample.values[index] for stratum in self.strata]
        if len({values.type for values in dictionaries}) > 1:
            dictionaries = [
                values.cast(pa.int64() if pa.types.is_integer(values.type) else pa.string()) for values in dictionaries
            ]
        merged_codes, values = encode_column(pa.concat_arrays(dictionaries))
        starts = np.cumsum([0, *map(len, dictionaries[:-1])])
        codes = [
            merged_codes[start + stratum.sample.codes[:, index]]
            for start, stratum in zip(starts, self.strata, strict=True)
        ]
        return np.concatenate(codes), values


def _get_row_amounts(sample: EncodedSample) -> list[FloatArray]:
    if "numerator" in sample.amounts:
        return [sample.amounts["numerator"], sample.amounts["denominator"]]
    return [sample.weights - 2 * sample.amounts.get(NEGATIVE_WEIGHT, 0), sample.weights]
