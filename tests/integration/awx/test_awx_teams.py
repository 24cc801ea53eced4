"""Requesters, approvers and administrators, each with only the roles that the playbook has granted."""

import pytest
from awx_site import ADMIN, ALICE, APPROVER, BOB, TEAMS, apply, open_jobs
from mock_awx import access
from mock_awx.access import User
from mock_awx.rules import RefusedError
from people import Colleague, Webhook
from profiles import PROFILES

pytestmark = [pytest.mark.xdist_group("awx"), pytest.mark.long]
CLOUDS = ("cudo", "hyperbolic")
TRAIN = {"cluster_name": "train", "cluster_accelerators": "H100:8"}


def with_role(store, user, role, kind="job_templates"):
    return {one["name"].removeprefix("gpufleet ") for one in store.all(kind) if access.may(store, user, role, one)}


def yes(_):
    return True


def test_what_each_team_may_launch(with_teams):
    store, _ = with_teams
    own = {f"{name} own" for name in ("run", "health", "extend", "stop", "down")}
    steps = {"offers own", "up own", "rent and run own", "rollback", "launch failed"}
    assert with_role(store, ALICE, "execute") == {"offers", "status", *own}
    assert with_role(store, ALICE, "read") == {"offers", "status", *own, *steps}
    assert (with_role(store, APPROVER, "execute"), with_role(store, APPROVER, "read")) == (set(), steps)
    workflows = {"launch", "launch job"}
    for user, launches, approves in ((ALICE, workflows, set()), (APPROVER, set(), workflows)):
        held = [with_role(store, user, role, "workflow_job_templates") for role in ("execute", "approval")]
        assert held == [launches, approves]
    for kind in access.ROLES:
        assert len(with_role(store, ADMIN, "admin", kind)) == len(store.all(kind))
    assert not any(with_role(store, ALICE, "read", kind) for kind in ("credentials", "inventories", "projects"))


def test_a_rerun_takes_back_only_the_roles_of_teams_that_it_was_told_of(with_teams):
    store, variables = with_teams
    assert apply(store, awx_clouds=CLOUDS, **variables)[1] == []
    assert (
        "has no team Nobody. Its teams are: Auditors"
        in apply(store, ok=False, awx_clouds=CLOUDS, awx_admin_teams="Nobody")[0]
    )

    (execute,) = store.all("roles", resource=store.one("job_templates", "gpufleet up")["id"], name="execute")
    for team in ("ML team", "Auditors"):
        store.link(execute, "teams", store.one("teams", team)["id"])
    apply(store, awx_clouds=CLOUDS, **variables | {"awx_approver_teams": ""})
    assert ("up" in with_role(store, ALICE, "execute"), with_role(store, APPROVER, "read")) == (False, set())
    assert with_role(store, User("audit", ("Auditors",)), "execute") == {"up"}

    apply(store, awx_clouds=CLOUDS, awx_admin_teams=TEAMS["awx_admin_teams"])
    assert [with_role(store, ALICE, "read", kind) for kind in ("job_templates", "workflow_job_templates")] == [
        set(),
        set(),
    ]
    assert not [one for one in store.all("job_templates") if one["name"].endswith(" own")]


def test_a_requester_rents_after_approval_logs_in_and_keeps_others_out(with_teams):
    with open_jobs(with_teams[0], "light", CLOUDS) as (shell, jobs):
        alice = Colleague(shell, "alice")
        for answers in ({"cluster_owner": "bob"}, {"awx_user_name": "bob"}):
            with pytest.raises(RefusedError, match="not allowed"):
                jobs.workflow("gpufleet launch", yes, ALICE, APPROVER, **TRAIN, **answers)
        for template in ("up", "up own", "rent and run own", "rollback", "down"):
            with pytest.raises(RefusedError, match="permission"):
                jobs.launch(f"gpufleet {template}", by=ALICE, cluster_name="train")

        def approve(so_far):
            prices = jobs.page(so_far["price"], APPROVER)
            assert (" cudo/" in f" {prices}".replace("\n", " "), "hyperbolic: it cannot honour owner" in prices) == (
                True,
                True,
            )
            assert jobs.notified == [("gpufleet webhook", "approvals", "gpufleet launch")]
            return True

        answers = {**TRAIN, "node_authorized_keys": f"{alice.public_key}\r\n"}
        is_successful, steps = jobs.workflow("gpufleet launch", approve, ALICE, APPROVER, **answers)
        assert (is_successful, steps["up"].result["cluster"]["owner"]) == (True, "alice")
        shown = jobs.page(steps["up"], ALICE)
        assert "launch the template 'gpufleet down own' for train" in shown
        login = next(line for line in shown.splitlines() if line.startswith("Log in:")).split()[2:]
        assert "in-42" in alice.run("ssh", "-oStrictHostKeyChecking=accept-new", *login[1:], "echo in-$((6 * 7))")

        before = shell.billing()
        for template, more in (
            ("down", {}),
            ("stop", {}),
            ("extend", {"cluster_ttl": "1d"}),
            ("run", {"job_command": "id"}),
        ):
            job = jobs.launch(f"gpufleet {template} own", by=BOB, cluster_name="train", **more)
            assert (job.ok, "its owner is alice" in job.page) == (False, True)
        is_successful, steps = jobs.workflow("gpufleet launch", yes, BOB, APPROVER, **TRAIN, cluster_count="2")
        assert (is_successful, steps.keys(), shell.billing()) == (False, {"price"}, before)
        assert jobs.notified[-1] == ("gpufleet webhook", "error", "gpufleet launch")

        # The budget holds wherever the Clouds answer points.
        more = {**TRAIN, "cluster_name": "alice-b", "cluster_count": "2", "cluster_clouds": ["hyperbolic"]}
        _, steps = jobs.workflow("gpufleet launch", yes, ALICE, APPROVER, **more)
        assert ("train on cudo" in steps["up"].output, shell.billing()) == (True, before)

        assert (
            "mine-1"
            in jobs.launch("gpufleet run own", by=ALICE, cluster_name="train", job_command="echo mine-$((1))").page
        )
        assert jobs.launch("gpufleet stop own", by=ALICE, cluster_name="train").result["cluster"]["state"] == "stopped"
        assert jobs.launch("gpufleet up", by=ADMIN, cluster_name="train").result["cluster"]["owner"] == "alice"
        assert (jobs.launch("gpufleet down own", by=ALICE, cluster_name="train").ok, shell.billing()) == (True, [])


def test_where_no_owner_is_stored_the_name_tells_and_administrators_act_on_all(with_teams):
    with open_jobs(with_teams[0], "records", CLOUDS) as (shell, jobs):
        on_hyperbolic = (
            {"name": name, "clouds": ["hyperbolic"], "accelerators": "H200:8"} for name in ("bobk-a", "shared")
        )
        shell.rent(*on_hyperbolic, {"name": "bobk-old", "clouds": ["cudo"], **PROFILES["cudo"].spec})

        for user, name, reason in ((ALICE, "bobk-a", "begin with alice-"), (BOB, "bobk-old", "it has no owner")):
            job = jobs.launch("gpufleet down own", by=user, cluster_name=name)
            assert (job.ok, reason in job.page, len(shell.billing())) == (False, True, 3)
        # Execute lets a requester make a schedule, whose jobs have no user.
        template = jobs.store.one("job_templates", "gpufleet down own")
        nightly = {"name": "nightly", "unified_job_template": template["id"], "extra_data": {"cluster_name": "shared"}}
        jobs.store.save("schedules", {**nightly, "rrule": jobs.store.one("schedules", "gpufleet reaper")["rrule"]})
        assert "a schedule has none" in jobs.fire("nightly").page

        assert jobs.launch("gpufleet down own", by=BOB, cluster_name="bobk-a").ok
        assert jobs.launch("gpufleet down", by=ADMIN, cluster_name="shared").ok
        # The site's preset lifetime must not come back when the form leaves that answer out.
        dates = {"cluster_ttl": "", "cluster_expires_at": "2033-01-31T18:00:00Z"}
        cluster = jobs.submit_form("gpufleet extend", cluster_name="bobk-old", **dates).result["cluster"]
        assert (cluster["expires_at"], len(shell.billing())) == (dates["cluster_expires_at"], 1)


def test_a_job_is_approved_runs_under_recovery_and_leaves_nothing(with_teams):
    with open_jobs(with_teams[0], "light", CLOUDS) as (shell, jobs):
        answers = {"cluster_name": "alice-job", "cluster_accelerators": "H200:8", "cluster_wait_for_capacity": "5m"}
        answers |= {"job_command": "echo attempt-$((6 * 7))", "job_max_total_cost": "50", "job_id": "one"}
        is_successful, steps = jobs.workflow("gpufleet launch job", yes, ALICE, APPROVER, **answers)
        assert is_successful, steps["run"].output
        assert ("attempt-42" in jobs.page(steps["run"], ALICE), shell.billing()) == (True, [])

        for answer, hint in (
            ({"job_buckets": "/keys /runner/env"}, "is not a path on the nodes and a bucket"),
            ({"node_authorized_keys": "/etc/passwd"}, "is not a public key"),
        ):
            _, steps = jobs.workflow("gpufleet launch job", yes, ALICE, APPROVER, **answers | answer)
            assert (hint in steps["run"].output, shell.billing()) == (True, [])


def test_the_reaper_posts_to_its_webhook_and_its_failure_is_told(with_teams):
    with open_jobs(with_teams[0], "records", CLOUDS) as (shell, jobs), Webhook() as webhook:
        jobs.store.one("credentials", "gpufleet webhook")["inputs"] = {"url": webhook.url}
        shell.rent({"name": "soon", "clouds": ["hyperbolic"], "accelerators": "H200:8", "ttl": "30m"})
        jobs.store.one("credentials", "gpufleet cudo")["inputs"] = {}
        reap = jobs.fire("gpufleet reaper")
        assert ([one["event"] for one in webhook.received], webhook.secret in reap.events) == (["expiring"], False)
        assert jobs.notified == [("gpufleet webhook", "error", "gpufleet reap")]
