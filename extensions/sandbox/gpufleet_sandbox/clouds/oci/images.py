"""Platform images, custom ones, and one marketplace listing."""

from __future__ import annotations

import hashlib
from urllib.parse import unquote

from ..base import timestamp
from ..server import Reply, Request
from . import catalogue
from .bodies import checked
from .tenancy import Json, Routes, Tenancy, Thing, bad_parameter, not_found, refuse

PLATFORM_IMAGE_MB = 47694


class Images:
    def __init__(self, cloud: Tenancy) -> None:
        self._cloud = cloud
        self.subscriptions: list[Json] = []  # With the region of each.

    def routes(self) -> Routes:
        versions = f"GET /appCatalogListings/{catalogue.LISTING}/resourceVersions"
        return {
            "GET /images": self._list,
            "POST /images": lambda request: self._cloud.once(request, lambda: self._create(request)),
            "GET /images/([^/]+)": lambda request, ocid: Reply(200, self._cloud.find(request, "image", ocid).view),
            "GET /images/([^/]+)/shapes": self._shapes,
            "DELETE /images/([^/]+)": self._delete,
            versions: self._versions,
            f"{versions}/([^/]+)": lambda request, version: Reply(200, self._version(request, version)),
            f"{versions}/([^/]+)/agreements": self._agreements,
            "GET /appCatalogSubscriptions": self._list_subscriptions,
            "POST /appCatalogSubscriptions": self._subscribe,
        }

    def publish(self, region: str, name: str, system: str, version: str) -> Thing:
        fields = {"displayName": name, "operatingSystem": system, "operatingSystemVersion": version}
        image = self._cloud.add("image", region, {**fields, "compartmentId": None, "sizeInMBs": PLATFORM_IMAGE_MB})
        image.notes["shapes"] = catalogue.shapes_for_image(name)
        return image

    def stock_up(self, region: str) -> None:
        for row in catalogue.PLATFORM_IMAGES:
            self.publish(region, *row)
        for version in catalogue.LISTING_VERSIONS:
            image = self.publish(region, f"GPU Cloud Machine Image {version}", "Canonical Ubuntu", "22.04")
            image.view["compartmentId"] = "publisherCompartment"
            image.notes |= {"listing_version": version, "shapes": [one for one in catalogue.SHAPES if "GPU" in one]}

    def bootable(self, request: Request, order: Json) -> Thing:
        image = self._cloud.find_ready(request, "image", order["sourceDetails"]["imageId"])
        if version := image.notes.get("listing_version"):
            held = self._subscriptions(request, order["compartmentId"])
            if not any(one["listingResourceVersion"] == version for one in held):
                raise not_found()
        if order["shape"] not in image.notes["shapes"]:
            raise bad_parameter(f"Shape {order['shape']} is not valid for image {image.id}.")
        if order["sourceDetails"].get("bootVolumeSizeInGBs", 32768) * 1024 < image.view["sizeInMBs"]:
            raise bad_parameter("The boot volume must be at least as large as the image.")
        return image

    def _list(self, request: Request) -> Reply:
        query, compartment = request.query, self._cloud.compartment(request.query.get("compartmentId"))
        views = [
            image.view
            for image in reversed(self._cloud.all("image", self._cloud.region_of(request)))
            if image.view["compartmentId"] in (None, compartment)
            and query.get("shape") in (None, *image.notes["shapes"])
            and all(
                query.get(name) in (None, image.view[name]) for name in ("operatingSystem", "operatingSystemVersion")
            )
        ]
        return self._cloud.page(request, sorted(views, key=lambda view: view["compartmentId"] is not None))

    def _shapes(self, request: Request, ocid: str) -> Reply:
        shapes = self._cloud.find(request, "image", ocid).notes["shapes"]
        return self._cloud.page(request, ({"imageId": ocid, "shape": shape} for shape in shapes))

    def _create(self, request: Request) -> Reply:
        cloud, body = self._cloud, checked("CreateImageDetails", request.body)
        cloud.compartment(body["compartmentId"])
        record = cloud.records.get(body.pop("instanceId"))
        if not record or record.order["region"] != cloud.region_of(request):
            raise not_found()
        if record.status not in (cloud.running, cloud.stopped):
            raise refuse(409, "IncorrectState", f"The instance is {record.status}.")
        source, base = record.order["sourceDetails"], record.order["image"]
        fields = {name: base.view[name] for name in ("operatingSystem", "operatingSystemVersion")}
        size = source.get("bootVolumeSizeInGBs", 0) * 1024 or base.view["sizeInMBs"]
        fields |= {"baseImageId": base.id, "sizeInMBs": size}
        image = cloud.add("image", base.region, body | fields, cloud.boot_seconds)
        image.notes["shapes"] = base.notes["shapes"]
        cloud.transition(record, "CREATING_IMAGE", record.status, cloud.boot_seconds)
        return Reply(200, image.view)

    def _delete(self, request: Request, ocid: str) -> Reply:
        if "baseImageId" not in self._cloud.find(request, "image", ocid).view:
            raise not_found()
        del self._cloud.things[self._cloud.find_ready(request, "image", ocid).id]
        return Reply(204)

    def _versions(self, request: Request) -> Reply:
        views = [self._version(request, version) for version in catalogue.LISTING_VERSIONS]
        return self._cloud.page(request, ({k: v for k, v in view.items() if k != "compatibleShapes"} for view in views))

    def _version(self, request: Request, version: str) -> Json:
        version = unquote(version)
        for image in self._cloud.all("image", self._cloud.region_of(request)):
            if image.notes.get("listing_version") == version:
                return {
                    "listingId": catalogue.LISTING,
                    "listingResourceId": image.id,
                    "listingResourceVersion": version,
                    "timePublished": catalogue.LISTING_VERSIONS[version],
                    "compatibleShapes": image.notes["shapes"],
                }
        raise not_found()

    def _agreements(self, request: Request, version: str) -> Reply:
        terms = {
            "listingId": catalogue.LISTING,
            "listingResourceVersion": self._version(request, version)["listingResourceVersion"],
            "oracleTermsOfUseLink": "https://example.com/terms",
            "eulaLink": "https://example.com/eula",
            "timeRetrieved": timestamp(self._cloud.now()).replace(".000", ""),
        }
        return Reply(200, terms | {"signature": self._signature(terms)})

    def _signature(self, terms: Json) -> str:
        signed = [terms[name] for name in ("listingId", "listingResourceVersion", "timeRetrieved")]
        return hashlib.sha256(repr((signed, self._cloud.api_key)).encode()).hexdigest()

    def _subscriptions(self, request: Request, compartment: str) -> list[Json]:
        wanted = (self._cloud.region_of(request), compartment)
        return [one["view"] for one in self.subscriptions if (one["region"], one["view"]["compartmentId"]) == wanted]

    def _list_subscriptions(self, request: Request) -> Reply:
        held = self._subscriptions(request, self._cloud.compartment(request.query.get("compartmentId")))
        return self._cloud.page(
            request, (one for one in held if request.query.get("listingId") in (None, one["listingId"]))
        )

    def _subscribe(self, request: Request) -> Reply:
        body = checked("CreateAppCatalogSubscriptionDetails", request.body)
        if body["signature"] != self._signature(body):
            raise bad_parameter("The signature does not match the agreement.")
        view = {name: body[name] for name in ("compartmentId", "listingId", "listingResourceVersion")}
        if view not in self._subscriptions(request, self._cloud.compartment(body["compartmentId"])):
            self.subscriptions.append({"region": self._cloud.region_of(request), "view": view})
        return Reply(200, view)
