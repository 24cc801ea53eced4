"""Oracle's SDK, which is generated from its API's spec, as the judge of the emulator and of the driver."""

import contextlib
import inspect
import re

import oci
import pytest
from ansible_collections.gpufleet.cloud.plugins.module_utils.reconciler import images
from ansible_collections.gpufleet.cloud.plugins.module_utils.reconciler.run import Run
from ansible_collections.gpufleet.cloud.plugins.module_utils.spec.request import Request
from emulated import OneCloud, public_key
from gpufleet_sandbox.clouds.oci import catalogue
from gpufleet_sandbox.clouds.oci.tenancy import TENANCY

API = "/20160918"


@pytest.fixture
def on():
    with contextlib.closing(OneCloud("oci")) as emulated:
        yield emulated


def client(on, kind):
    config = oci.config.from_file(on.connection["oci_config_file"])
    made = kind(config, service_endpoint=on.emulator.url, retry_strategy=oci.retry.NoneRetryStrategy())
    made.base_client.session.trust_env = False
    return made


def test_the_sdks_clients_launch_list_and_terminate(on):
    models, compute = oci.core.models, client(on, oci.core.ComputeClient)
    network = client(on, oci.core.VirtualNetworkClient)
    on.emulator.change_seconds, on.emulator.page_size = 0, 2
    domain = client(on, oci.identity.IdentityClient).list_availability_domains(TENANCY).data[0].name
    vcn = network.create_vcn(models.CreateVcnDetails(compartment_id=TENANCY, cidr_blocks=["10.0.0.0/16"])).data
    subnet = models.CreateSubnetDetails(compartment_id=TENANCY, vcn_id=vcn.id, cidr_block="10.0.1.0/24")
    image = compute.list_images(TENANCY, operating_system="Oracle Linux", shape="VM.GPU.A10.1").data[0]
    details = models.LaunchInstanceDetails(
        availability_domain=domain,
        compartment_id=TENANCY,
        shape="VM.GPU.A10.1",
        metadata={"ssh_authorized_keys": public_key()},
        source_details=models.InstanceSourceViaImageDetails(image_id=image.id),
        create_vnic_details=models.CreateVnicDetails(subnet_id=network.create_subnet(subnet).data.id),
    )
    launched = [compute.launch_instance(details, opc_retry_token=token).data.id for token in "abca"]
    on.clock.sleep(5)
    listed = oci.pagination.list_call_get_all_results(compute.list_instances, TENANCY).data
    assert [(one.id, one.lifecycle_state) for one in listed] == [(one, "RUNNING") for one in launched[:3]]
    (attachment,) = compute.list_vnic_attachments(TENANCY, instance_id=launched[0]).data
    assert network.get_vnic(attachment.vnic_id).data.public_ip == on.billing()[0].machines[0].ssh_host
    assert compute.instance_action(launched[0], "SOFTSTOP").data.lifecycle_state == "STOPPING"

    on.profile.sell_out(on.emulator)
    with pytest.raises(oci.exceptions.ServiceError) as caught:
        compute.launch_instance(details)
    assert (caught.value.status, caught.value.message) == (500, "Out of host capacity.")
    for one in launched:
        compute.terminate_instance(one)
    assert (on.billing(), compute.get_instance(launched[0]).data.lifecycle_state) == ([], "TERMINATED")


def test_the_emulator_refuses_a_request_that_changed_after_signing(on):
    compute = client(on, oci.core.ComputeClient)
    sign = compute.base_client.signer

    def then_change(request):
        request = sign(request)
        request.url += "&limit=1"
        return request

    compute.base_client.signer = then_change
    with pytest.raises(oci.exceptions.ServiceError, match="NotAuthenticated"):
        compute.list_instances(TENANCY)


def operations():
    """Pattern, query parameters, body model, reply model and models, as the clients' source has them."""
    kinds = {
        oci.core.ComputeClient: oci.core.models,
        oci.core.VirtualNetworkClient: oci.core.models,
        oci.identity.IdentityClient: oci.identity.models,
        oci.work_requests.WorkRequestClient: oci.work_requests.models,
    }
    for kind, models in kinds.items():
        if kind is oci.identity.IdentityClient:
            wanted = ("list_region_subscriptions", "list_availability_domains", "list_compartments")
        else:
            wanted = ("",)
        for source in inspect.getsource(inspect.getmodule(kind)).split("\n    def "):
            if (call := re.search(r'resource_path = "(.+)"\s+method = "(.+)"', source)) and source.startswith(wanted):
                query = re.search(r"query_params = \{(.*?)\n        \}", source, re.DOTALL)
                body = re.search(r":param oci\.\w+\.models\.(\w+) ", source)
                reply = re.search(r'response_type="(.+?)"', source)
                pattern = f"{call[2]} {API}{re.sub('{[^}]+}', '[^/]+', call[1])}"
                names = set(re.findall(r'"(\w+)":', query[1] if query else ""))
                yield pattern, names, body and body[1], reply and reply[1], models


def check(value, type_name, models, *, is_request):
    """Fails on a field, a type or an enum's value that the SDK lacks, and on a request without a required field."""
    if value is None:
        return
    if inner := re.fullmatch(r"list\[(.+)\]|dict\(str, (.+)\)", type_name):
        assert isinstance(value, list if inner[1] else dict), type_name
        for item in value if inner[1] else value.values():
            check(item, inner[1] or inner[2], models, is_request=is_request)
        return
    if plain := {"str": str, "datetime": str, "bool": bool, "int": int, "float": (int, float)}.get(type_name):
        assert isinstance(value, plain), (value, type_name)
        return
    kind = getattr(models, type_name)
    model = getattr(models, kind.get_subtype(value))() if "get_subtype" in vars(kind) else kind()
    assert value.keys() <= set(model.attribute_map.values()), type_name
    for name, wire in model.attribute_map.items():
        if wire in value:
            check(value[wire], model.swagger_types[name], models, is_request=is_request)
            setattr(model, name, value[wire])
            assert value[wire] is None or getattr(model, name) == value[wire], (type_name, wire)
        elif is_request:
            assert "[Required]" not in getattr(type(model), name).__doc__, (type_name, wire)


def test_every_request_of_the_driver_and_every_reply_fits_the_sdks_models(on):
    on.emulator.exchanges = []
    on.emulator.capacity.reserve("US-ASHBURN-AD-1", "BM.GPU.H100.8", 3, name="mine")
    on.up(network_tier="best", oci_capacity_reservation=["mine"], ports="80", disk_tier="high", ttl="1h")
    on.succeed(ports=[], allowed_cidrs="203.0.113.0/24", labels={"team": "ml"})
    images.ensure_image(Run(Request(name="train"), on.clock), on.drivers(), "golden")
    on.succeed(state="stopped")
    on.succeed()
    on.emulator.boot_outcomes = ["fail"]
    on.succeed(name="spot", spot=True, oci_compartment="research")
    on.succeed(name="market", accelerators="A10", image=catalogue.LISTING, oci_accept_marketplace_terms=True)
    on.succeed(name="market", count=2)
    on.down()
    images.ensure_no_image(Run(Request(name="golden"), on.clock), on.drivers(), "golden")

    known, used = list(operations()), set()
    for request, reply in on.emulator.exchanges:
        line = f"{request.method} {request.path}"
        if API in line:
            pattern, query, body, answer, models = next(one for one in known if re.fullmatch(one[0], line))
            used.add(pattern)
            assert request.query.keys() <= query, line
            assert body or request.body is None, line
            check(request.body, body, models, is_request=True)
            if reply.status == 200:
                check(reply.body, answer, models, is_request=False)
    assert len(used) >= 44


@pytest.mark.parametrize(
    "body",
    [
        {"compartmentId": "a", "availabilityDomain": "b", "shapeConfig": {"memoryInGbs": 8}},
        {"compartmentId": "a", "availabilityDomain": "b", "metadata": {"rank": 0}},
        {"compartmentId": "a"},
    ],
)
def test_the_check_catches_a_wrong_body(body):
    with pytest.raises(AssertionError):
        check(body, "LaunchInstanceDetails", oci.core.models, is_request=True)
