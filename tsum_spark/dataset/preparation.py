"""From a table to a `Dataset`, and from datasets to their samples.

The first rows only propose the column types. A sample, which does not depend on row order, decides.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import pyarrow as pa

from tsum_spark.core.encoding import EncodedSample, merge_equal_rows
from tsum_spark.dataset.dataset import Dataset
from tsum_spark.dataset.head import INFERENCE_ROWS, infer_column_types, read_head
from tsum_spark.dataset.options import DatasetOptions
from tsum_spark.dataset.profile import profile_table
from tsum_spark.dataset.sample import SamplingOptions, draw_sample
from tsum_spark.errors import InputError
from tsum_spark.hierarchy.options import HierarchyOptions
from tsum_spark.inference.column_types import InferredAddress, InferredNumber, InferredText, InferredTime, InferredType
from tsum_spark.inference.query_parameters import find_secret_names
from tsum_spark.progress import log_step
from tsum_spark.spark.columns import resolve_columns
from tsum_spark.spark.concurrency import map_concurrently
from tsum_spark.spark.session import TableLike, to_spark_frame

InferredTypes: TypeAlias = Mapping[str, InferredType]
# From datasets with their graphs to the SQL to sample of each. A column's type is confirmed if its own SQL is there.
ExpressionBuilder: TypeAlias = Callable[[Sequence[Dataset]], Sequence[Sequence[str]]]

_INFERENCE_SAMPLING = SamplingOptions(INFERENCE_ROWS, max_complete_rows=INFERENCE_ROWS, max_cells=1_000_000)


@dataclass(frozen=True)
class SampledDataset:
    dataset: Dataset
    sample: EncodedSample


def open_dataset(table: TableLike, options: HierarchyOptions, name: str = "table") -> Dataset:
    """Resolve a table's columns and infer provisional types. It counts rows, and has no attributes to search yet."""
    frame = to_spark_frame(table)
    columns = resolve_columns(frame)
    head = read_head(frame, columns.usable, options.normalized_time_format)
    return Dataset(
        name=name, frame=frame, columns=columns, options=options, head=head, inferred_types=head.inferred_types
    )


def prepare_dataset(table: TableLike, options: DatasetOptions, outcome: str | None = None) -> Dataset:
    """Open a table with its weight and `outcome` as the metric, and its other selected columns in name order."""
    dataset = open_dataset(table, options.hierarchy_options)
    metric = dataset.build_metric(options.weight, outcome)
    selected = dataset.columns.select_columns(options.columns, options.exclude).drop_columns(metric.column_names)
    metric = replace(metric, weight=metric.weight.require_non_negative())
    return replace(dataset, metric=metric).select_attributes(selected.sorted_by_name, selected.left_out)


def profile_dataset(dataset: Dataset, hash_all_columns: bool = False) -> Dataset:
    log_step(f"Profiling the {dataset.name}")
    weight, amounts = dataset.metric.build_sampling_weight(), dataset.metric.ratio_amounts
    profile = profile_table(dataset.frame, dataset.selected_attributes, weight, amounts, hash_all_columns)
    return replace(dataset, profile=profile)


def sample_datasets(
    datasets: Sequence[Dataset],
    build_expressions: ExpressionBuilder,
    sampling: SamplingOptions,
) -> list[SampledDataset]:
    """Bind the graphs of datasets that have the same attributes, and profile and sample each.

    The samples are drawn again only if they show types that change the expressions.
    """
    provisional_types = [dataset.inferred_types for dataset in datasets]
    datasets = _profile_large_datasets(_bind_shared_graphs(datasets, provisional_types), sampling)
    expressions = build_expressions(datasets)
    samples = _draw_samples(datasets, expressions, sampling)

    confirmed_types = list(map(_infer_types_from_sample, datasets, provisional_types, expressions, samples))
    if confirmed_types != provisional_types:
        datasets = _bind_shared_graphs(datasets, confirmed_types)
        if (confirmed_expressions := build_expressions(datasets)) != expressions:
            expressions, samples = confirmed_expressions, _draw_samples(datasets, confirmed_expressions, sampling)
    return [
        SampledDataset(dataset.shorten_filters(dict(zip(sampled_sql, sample.values, strict=True))), sample)
        for dataset, sampled_sql, sample in zip(datasets, expressions, samples, strict=True)
    ]


def confirm_types(dataset: Dataset) -> Dataset:
    """Infer the attributes' types from a small sample, for a job that draws no sample of its own."""
    if dataset.head.is_complete or not dataset.attributes:
        return dataset
    profile = dataset.profile or profile_dataset(dataset).profile
    expressions = [attribute.sql for attribute in dataset.attributes]
    sample = draw_sample(dataset.frame, expressions, dataset.metric.weight, profile, _INFERENCE_SAMPLING)
    inferred_types = _infer_types_from_sample(dataset, dataset.inferred_types, expressions, sample)
    return replace(dataset, inferred_types=inferred_types)


def check_has_rows(dataset: Dataset, row_count: int) -> None:
    if not row_count:
        weight_name = dataset.metric.weight.name
        qualifier = f" whose weight {weight_name!r} is above zero" if weight_name else ""
        raise InputError(f"The {dataset.name} has no rows{qualifier}.")


def _profile_large_datasets(datasets: Sequence[Dataset], sampling: SamplingOptions) -> list[Dataset]:
    def profile_if_large(dataset: Dataset) -> Dataset:
        is_small = dataset.head.is_complete and dataset.head.row_count <= sampling.max_complete_rows
        return dataset if dataset.profile or is_small else profile_dataset(dataset)

    return map_concurrently(datasets[0].frame.sparkSession, profile_if_large, datasets)


def _draw_samples(
    datasets: Sequence[Dataset], expressions: Sequence[Sequence[str]], sampling: SamplingOptions
) -> list[EncodedSample]:
    def sample_dataset(dataset: Dataset, selected: Sequence[str]) -> EncodedSample:
        if dataset.metric.numerator:
            return _draw_ratio_sample(dataset, selected, sampling)
        sample = draw_sample(dataset.frame_with_lookups, selected, dataset.metric.weight, dataset.profile, sampling)
        check_has_rows(dataset, len(sample.weights))
        return sample

    log_step(f"Sampling the {' and the '.join(dataset.name for dataset in datasets)}")
    return map_concurrently(datasets[0].frame.sparkSession, sample_dataset, datasets, expressions)


def _draw_ratio_sample(dataset: Dataset, expressions: Sequence[str], sampling: SamplingOptions) -> EncodedSample:
    """Give half of the sample to the numerator and half to the denominator, so that a rare numerator is kept whole."""
    metric, profile, scale = dataset.metric, dataset.profile, 1.0
    if profile and all(profile.amount_totals.values()):
        scale = profile.amount_totals["denominator"] / profile.amount_totals["numerator"]
        profile = replace(profile, total_weight=2 * profile.amount_totals["denominator"])
    weight = metric.build_sampling_weight(scale)
    sample = draw_sample(dataset.frame_with_lookups, expressions, weight, profile, sampling, metric.ratio_amounts)
    if not sample.amounts["denominator"].any():
        name = metric.denominator.name
        raise InputError(
            f"The {dataset.name} has no rows{f' whose denominator {name!r} is above zero' if name else ''}."
        )
    return sample.reweight_by("denominator") if sample.is_complete else sample


def _infer_types_from_sample(
    dataset: Dataset, provisional_types: InferredTypes, expressions: Sequence[str], sample: EncodedSample
) -> InferredTypes:
    sampled_sql = {graph.attribute.name: graph.attribute.sql for graph in dataset.graphs}
    indexes = {
        column: expressions.index(sql)
        for column in dataset.selected_attributes
        if (sql := sampled_sql.get(column.name, column.sql)) in expressions
    }
    if dataset.head.is_complete or not indexes or not len(sample.weights):
        return provisional_types
    # Ordering by the raw columns alone keeps the provisional types from deciding which rows are examined.
    rows = merge_equal_rows(sample.codes[:, list(indexes.values())], sample.weights)[0][:INFERENCE_ROWS]
    values = {column.name: sample.values[index].take(sample.codes[rows, index]) for column, index in indexes.items()}
    types = infer_column_types(list(indexes), values, dataset.options.normalized_time_format)
    # Any sampled value can become a condition, so all of them are searched for secrets.
    for column, index in indexes.items():
        texts, inferred = sample.values[index], types.get(column.name, InferredText())
        is_text = texts.type in (pa.string(), pa.large_string())
        if is_text and isinstance(inferred, InferredText) and (secret_names := find_secret_names(texts)):
            types[column.name] = replace(inferred, secret_names=secret_names)
    unsampled = {*dataset.column_names} - {*values}
    return {name: inferred for name, inferred in provisional_types.items() if name in unsampled} | types


def _bind_shared_graphs(datasets: Sequence[Dataset], inferred_types: Sequence[InferredTypes]) -> list[Dataset]:
    return [
        replace(dataset, inferred_types=_merge_types(dataset_types, inferred_types)).bind_graphs()
        for dataset, dataset_types in zip(datasets, inferred_types, strict=True)
    ]


def _merge_types(dataset_types: InferredTypes, all_types: Sequence[InferredTypes]) -> InferredTypes:
    """Each dataset has its own formats, but takes from the others whatever its own values leave open."""
    merged = dict(dataset_types)
    for name, other in (item for types in all_types for item in types.items()):
        match merged.setdefault(name, other), other:
            case InferredTime(order=None) as inferred, InferredTime(order=order):
                merged[name] = replace(inferred, order=order)
            case InferredNumber(magnitude=None) as inferred, InferredNumber(magnitude=magnitude):
                merged[name] = replace(inferred, magnitude=magnitude)
            case InferredText() as inferred, InferredText() as other_text:
                merged[name] = inferred.merge(other_text)
            case InferredAddress() as inferred, InferredAddress() as other_address:
                merged[name] = inferred.merge(other_address)
    return merged
