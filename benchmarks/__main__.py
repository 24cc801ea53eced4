"""Whole commands against the sandbox, each beside its baseline. Run it as `make bench`, on an idle machine."""

from __future__ import annotations

import argparse

from . import controller, daily_loop, inventory, jobs, lifecycle, nodes, offers, recovery

CASES = {
    "skypilot": lifecycle.against_skypilot,
    "clouds": lifecycle.against_the_floor,
    "aws": lifecycle.aws_in_17_regions,
    "lambda": lifecycle.lambda_against_its_rate_limit,
    "growth": lifecycle.growth,
    "inventory": inventory.against_a_static_file,
    "five-clouds": inventory.five_clouds,
    "regions": inventory.seventeen_regions,
    "offers": offers.real_size_against_small,
    "up": nodes.up_against_a_script,
    "second-up": nodes.a_second_up_against_the_release,
    "run": daily_loop.run_against_an_ad_hoc_command,
    "workdir": daily_loop.workdir_against_rsync,
    "controller": controller.role_growth,
    "node-role": nodes.node_role_growth,
    "copy": jobs.copy_against_rclone,
    "image": jobs.with_and_without_an_image,
    "recovery": recovery.against_a_fresh_run,
    "following": recovery.memory_while_following,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"some of {', '.join(CASES)} (default: all)")
    parser.add_argument("--runs", type=int, default=3, help="of each command; the median is shown (default 3)")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"there is no case {', '.join(sorted(unknown))}")
    print(f"{'':<44}{'seconds':>9}{'requests':>10}{'MiB':>7}  against the baseline")
    for name in arguments.cases or CASES:
        CASES[name](arguments.runs)


main()
