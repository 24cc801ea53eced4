"""List prices for Linux instances. One that cannot be read is unknown, never 0."""

from __future__ import annotations

import json
from collections.abc import Collection

from ...base.cache import Cached
from ...base.clock import iso_time
from ...http import paging, replies
from ...http.replies import Row
from .api_errors import CLOUD
from .client import Client
from .wire import at

PRICING_REGION = "us-east-1"
_TERMS = {
    "operatingSystem": "Linux",
    "tenancy": "Shared",
    "preInstalledSw": "NA",
    "capacitystatus": "Used",
    "marketoption": "OnDemand",
}


def on_demand(client: Client, instance_type: str) -> dict[str, float]:
    """By region. They are kept for a day."""
    cached = Cached(client.clock, "aws-prices", client.fingerprint, instance_type)
    if (found := cached.load(lambda saved: {region: float(one) for region, one in saved.items()})) is not None:
        return found
    terms = _TERMS | {"instanceType": instance_type}
    filters = [{"Type": "TERM_MATCH", "Field": field, "Value": value} for field, value in terms.items()]

    def read(reply: Row) -> tuple[list[tuple[str, float]], str | None]:
        return [price for text in reply["PriceList"] for price in _prices_in(json.loads(text))], reply.get("NextToken")

    def page(token: str | None) -> tuple[list[tuple[str, float]], str | None]:
        body = {"ServiceCode": "AmazonEC2", "Filters": filters, "MaxResults": 100} | (
            {"NextToken": token} if token else {}
        )
        return client.ask("pricing", PRICING_REGION, "read prices", "GetProducts", body, read)

    # Of several prices for one region, the highest stays.
    found = dict(sorted(paging.follow_tokens(CLOUD, "read prices", page)))
    cached.save(found)
    return found


def _prices_in(product: Row) -> list[tuple[str, float]]:
    region = replies.as_text(at(product, "product", "attributes", "regionCode"))
    terms = replies.as_dict(at(product, "terms", "OnDemand")).values()
    rates = (rate for term in terms for rate in replies.as_dict(at(term, "priceDimensions")).values())
    return [(region, price) for rate in rates if region and (price := replies.number(at(rate, "pricePerUnit", "USD")))]


def spot(client: Client, region: str, instance_types: Collection[str]) -> dict[tuple[str, str], float]:
    """Those in force now, by type and zone."""
    asked = {"InstanceType": sorted(instance_types), "ProductDescription": ["Linux/UNIX"]}
    rows = client.describe(region, "SpotPriceHistory", {}, StartTime=iso_time(client.clock.now()), **asked)
    return {
        (row["instanceType"], str(row.get("availabilityZone"))): price
        for row in sorted(rows, key=lambda row: replies.as_timestamp(row.get("timestamp")) or 0)
        if (price := replies.number(row.get("spotPrice")))
    }
