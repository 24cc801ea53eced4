"""How a shared folder is served. NFS cannot be mounted in the sandbox, so its settings are checked here."""

import pwd

import pytest
from ansible_collections.gpufleet.cloud.plugins.module_utils.base.errors import FleetError
from ansible_collections.gpufleet.cloud.plugins.module_utils.node.shared_folder import mounting, serving
from ansible_collections.gpufleet.cloud.plugins.module_utils.node.system.machine import NodeError
from ansible_collections.gpufleet.cloud.plugins.modules.internal.shared_folder import choose

NODE = {"serves_nfs": True, "mounts_nfs": True, "is_private": True, "earlier": {}}


def chosen(worker, path=None, protocol=None):
    return choose({"members": [NODE, NODE | worker], "path": path, "protocol": protocol})


def test_nfs_is_taken_where_every_kernel_has_it():
    assert chosen({}) == ("/shared", "nfs")
    assert chosen({"mounts_nfs": False}, "/team/") == ("/team", "sshfs")
    # A head that was replaced learns it from a worker.
    assert chosen({"earlier": {"path": "/team", "protocol": "sshfs"}}) == ("/team", "sshfs")
    with pytest.raises(NodeError, match="has no NFS"):
        chosen({"mounts_nfs": False}, protocol="nfs")


@pytest.mark.parametrize("path", ["/home", "/etc/x", "shared", "/a b"])
def test_a_path_that_would_harm_the_node_is_refused(path):
    with pytest.raises(FleetError, match="shared_folder_path"):
        chosen({}, path)


def test_nfs_is_exported_to_the_workers_alone():
    path, *clients = (
        serving.exports("/team", [{"address": "10.0.0.2"}, {"address": "10.0.0.3"}]).splitlines()[1].split()
    )
    assert (path, [client.partition("(")[0] for client in clients]) == ("/team", ["10.0.0.2", "10.0.0.3"])
    unit = mounting.unit("nfs", {"address": "10.0.0.1", "place": "/team"}, pwd.getpwuid(0), "/team")
    assert " 10.0.0.1:/team /team\n" in unit
