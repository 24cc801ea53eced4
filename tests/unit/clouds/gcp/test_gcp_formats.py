"""GCP's wire format, as Google's own client and documents have it, and the marks that must stay readable."""

import json
from dataclasses import replace

import discovery
import httplib2
import pytest
from emulated_gcp import IOWA_A, checked_gcp
from google.oauth2 import service_account
from google_auth_httplib2 import Request
from googleapiclient.discovery import build_from_document
from googleapiclient.errors import HttpError
from gpufleet_sandbox.clouds.server import Reply
from profiles.base import copy_record
from shell import ROOT

gcp = pytest.fixture(checked_gcp, name="gcp")
FORMAT_1 = ROOT / "tests/fixtures/format-1/gcp.json"


def googles_client(gcp, api, version):
    scopes = ["https://www.googleapis.com/auth/cloud-platform"]
    credentials = service_account.Credentials.from_service_account_info(gcp.emulator.identity.key(), scopes=scopes)
    credentials.refresh(Request(httplib2.Http(proxy_info=None)))

    class SignedHttp(httplib2.Http):
        """The library's own signing would also ask a host of Google's about access boundaries."""

        def request(self, uri, method, body=None, headers=None):
            return super().request(uri, method, body, {**headers, "authorization": f"Bearer {credentials.token}"})

    document = discovery.document(api, version)
    options = {"api_endpoint": f"{gcp.emulator.url}/{document['servicePath']}"}
    return build_from_document(json.dumps(document), http=SignedHttp(proxy_info=None), client_options=options)


def test_googles_own_client_creates_and_lists(gcp):
    gcp.up(name="ours", infra=[f"gcp/*/{IOWA_A}"])
    gcp.emulator.page_size = 1
    compute, where = googles_client(gcp, "compute", "v1"), {"project": gcp.emulator.project, "zone": IOWA_A}
    image = {"sourceImage": "projects/ubuntu-os-cloud/global/images/family/ubuntu-2204-lts"}
    body = {"name": "theirs", "machineType": f"zones/{IOWA_A}/machineTypes/e2-medium"}
    body |= {"disks": [{"boot": True, "initializeParams": image}], "networkInterfaces": [{}]}
    instances = compute.instances()
    operation = instances.insert(body=body, **where).execute()
    gcp.clock.sleep(5)
    assert compute.zoneOperations().wait(operation=operation["name"], **where).execute()["status"] == "DONE"
    with pytest.raises(HttpError, match="already exists"):
        instances.insert(body=body, **where).execute()
    request, listed = instances.list(**where), []
    while request:
        page = request.execute()
        listed += [(vm["name"][:4], vm["status"]) for vm in page["items"]]
        request = instances.list_next(request, page)
    assert listed == [("ours", "RUNNING"), ("ours", "RUNNING"), ("thei", "RUNNING")]

    nodes, parent = googles_client(gcp, "tpu", "v2").projects().locations().nodes(), f"{gcp.emulator.root}/locations"
    tpu = {"acceleratorType": "v2-8", "runtimeVersion": "tpu-ubuntu2204-base"}
    nodes.create(parent=f"{parent}/{IOWA_A}", nodeId="theirs", body=tpu).execute()
    assert [node["state"] for node in nodes.list(parent=f"{parent}/-").execute()["nodes"]] == ["CREATING"]
    assert [cluster["name"] for cluster in gcp.clusters()] == ["ours"]


def test_the_check_against_the_documents_can_fail(gcp):
    gcp.up()
    request, reply = next(one for one in gcp.emulator.exchanges if one[0].path.endswith("bulkInsert"))
    nic = {"instanceProperties": {"networkInterfaces": [{"nicType": "gVNIC"}]}}
    spoiled = {
        "no such method": (replace(request, path=f"{request.path}s"), reply),
        "no parameter": (replace(request, query={"returnPartialSuccess": "true"}), reply),
        "the mask names": (replace(request, query={"fields": "name,error(errors/text)"}), reply),
        "cannot be gVNIC": (replace(request, body=nic), reply),
        "not of the type string": (replace(request, body={"count": 2}), reply),
        "has no field done": (request, Reply(200, {"done": True})),
        "not one of Google's errors": (request, Reply(400, {"message": "No"})),
    }
    for words, exchange in spoiled.items():
        (violation,) = discovery.violations(*exchange)
        assert words in violation


def test_skypilots_clusters_are_shown_on_request_and_never_touched(gcp):
    gcp.up(name="ours", count=1)
    gcp.up(name="slice", count=None, accelerators="tpu-v5p-16")
    vm, tpu = gcp.billing()
    sky = {"ray-cluster-name": "sky-ab12", "skypilot-cluster-name": "sky-ab12"}
    labelled = {"sky-a": sky | {"ray-node-type": "worker"}, "sky-b": sky | {"skypilot-head-node": "1"}}
    for name, labels in (labelled | {"ray-head": {"ray-cluster-name": "plain"}}).items():
        copy_record(gcp.emulator, vm, name).order = {"vm": vm.order["vm"] | {"labels": labels, "metadata": {}}}
    tpu.order["tpu"] |= {"labels": {"ray-cluster-name": "sky-tpu", "skypilot-head-node": "1"}, "metadata": {}}
    assert [cluster["name"] for cluster in gcp.clusters()] == ["ours"]
    _, theirs, their_slice = gcp.clusters(include_skypilot=True)
    assert [(node["cloud_id"][-5:], node["ssh_user"], node["accelerator"]) for node in theirs["nodes"]] == [
        ("sky-b", "gcpuser", "L4"),
        ("sky-a", "gcpuser", "L4"),
    ]
    assert (their_slice["managed_by"], len(their_slice["nodes"])) == ("skypilot", 2)
    assert not gcp.down(name="sky-ab12")["changed"]


def test_spoiled_metadata_leaves_a_node_visible_and_removable(gcp):
    gcp.up()
    head, worker = gcp.vms()
    head["metadata"]["items"][0]["value"] = '{"price": [], "options": 7, "gpus": "x", "user": "-oX"}'
    del worker["metadata"]
    assert [node["accelerator"] for node in gcp.clusters()[0]["nodes"]] == ["L4", "L4"]
    assert (len(gcp.down()["removed"]), gcp.extras()) == (2, [])


def test_marks_of_format_1_stay_readable(gcp):
    frozen = json.loads(FORMAT_1.read_text())
    for path, body in frozen["replies"].items():
        gcp.inject_fault(f"^GET {path}$", status=200, body=body, times=99)
    driver = gcp.drivers()[0]
    clusters = gcp.clusters()
    assert {node.pop("network_tier") for cluster in clusters for node in cluster["nodes"]} == {"best", "standard"}
    for cluster in clusters:  # Results that the format's release did not have.
        del cluster["spent"]
        assert cluster.pop("stores_owner")
    assert [labels for cluster in clusters if (labels := cluster.pop("labels"))] == [{"team": "vision"}]
    assert clusters == [{**cluster, "count": len(cluster["nodes"])} for cluster in frozen["clusters"]]
    resources = [
        [
            one.kind,
            one.cloud_id,
            one.mark.cluster,
            one.mark.launch_id,
            one.mark.rank,
            one.outlives_cluster,
            one.is_waiting,
        ]
        for one in (*driver.groups(None), *driver.resources(None))
    ]
    assert resources == frozen["resources"]
    assert not gcp.succeed(**frozen["launched_with"])["changed"]
