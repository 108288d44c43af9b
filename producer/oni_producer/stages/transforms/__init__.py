"""Hides, converts and renames columns before any output sees them."""

from oni_producer.stages.transforms.plan import Transforms
from oni_producer.stages.transforms.table import TableTransform

__all__ = ["TableTransform", "Transforms"]
