"""A job's buckets, from the first check to what its nodes are told."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

from ...module_utils.base.errors import invalid
from ...module_utils.base.values import Json
from ..job.sending import Mount
from ..job.step import Step
from ..job.work import Work
from .access import OPTION, BucketAccess
from .entries import Bucket
from .setup import BucketSetup

_FOR_NODES = ("destination", "name", "path", "address", "mode", "read_only", "must_write", "is_named", "tuning")


class JobBuckets:
    def __init__(self, step: Step, has_identity: Callable[[str], bool]) -> None:
        """`has_identity` tells whether the nodes are, or can be, on that cloud and have an identity there."""
        self._step = step
        self._has_identity = has_identity

    @cached_property
    def access(self) -> BucketAccess:
        return BucketAccess(self._step.wanted.get("bucket_access"))

    def of(self, work: Work) -> list[Bucket]:
        return [one if one.store else replace(one, store=self._usual_store(one)) for one in work.buckets]

    def _usual_store(self, bucket: Bucket) -> str:
        if store := self.access.first_store or ("gs" if self._has_identity("gcp") else None):
            return store
        raise invalid(
            f"the bucket {bucket.name} has no store", f"Name the store and its credential, as in {OPTION}=s3."
        )

    def set_up(self, works: Sequence[Work], cluster: str) -> set[str]:
        """Checks all, and only then makes and fills any. Gives the clouds whose identity the nodes need."""
        step = self._step
        buckets = [bucket for work in works for bucket in self.of(work)]
        if not buckets:
            return set()
        setup = BucketSetup(self.access, self._has_identity, step.check_mode)
        # One task's bucket may be there only once an earlier one has asked for it.
        made = {bucket.root for bucket in buckets if bucket.is_named}
        findings = setup.check([one for one in buckets if one.is_named or one.root not in made])
        uploads = [(bucket, *upload) for bucket in buckets for upload in bucket.uploads]
        shipment = step.shipment(
            [Mount(source, place, is_from_task=bucket.is_from_task) for bucket, source, place in uploads]
        )
        step.show(*dict.fromkeys(f"  {finding.line}" for finding in findings))
        for warning in dict.fromkeys(filter(None, (finding.warning for finding in findings))):
            step.warn(warning)
        for bucket in [] if step.check_mode else sorted(buckets, key=lambda one: (not one.is_named, one.persistent)):
            step.result["changed"] |= setup.make(bucket, cluster)
        for index, upload in enumerate(uploads):
            step.show(f"  {setup.upload(*upload, shipment.sizes(index))}")
        return {finding.cloud for finding in findings if finding.cloud}

    def for_node(self, work: Work, cloud: str | None) -> list[Json]:
        return [
            {
                **{name: getattr(bucket, name) for name in _FOR_NODES},
                "endpoint": self.access.endpoint(bucket),
                "logins": [{"kind": one.kind, "settings": one.settings} for one in self.access.logins(bucket, cloud)],
            }
            for bucket in self.of(work)
        ]
