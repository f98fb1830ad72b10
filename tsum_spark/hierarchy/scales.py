"""Ordered domains, in which a condition can be any range and not only a group of a fixed level."""

from tsum_spark.hierarchy.address_scale import AddressScale
from tsum_spark.hierarchy.builtin.number import NumberScale
from tsum_spark.hierarchy.time_scale import TimeScale

__all__ = ["AddressScale", "NumberScale", "Scale", "TimeScale"]

Scale = AddressScale | TimeScale | NumberScale
