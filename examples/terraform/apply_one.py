#!/usr/bin/env python3
"""Apply Terraform's pending change to one instance, and to no other.

Usage: lbctl roll POOL -- apply_one.py RESOURCE_TYPE {id} [OPTION FOR terraform plan]...
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

TERRAFORM = os.environ.get("TERRAFORM", "terraform")


def terraform(*arguments, stdout=None):
    done = subprocess.run([TERRAFORM, *arguments], stdout=stdout, check=False)
    if done.returncode:
        sys.exit(f"{TERRAFORM} {arguments[0]} failed.")
    return done.stdout


def show(*plan):
    return json.loads(terraform("show", "-json", *plan, stdout=subprocess.PIPE))


def resources(module):
    yield from module.get("resources", [])
    for child in module.get("child_modules", []):
        yield from resources(child)


def address_of(kind, instance):
    # Scaleway's ids have a zone in front, Azure's come in any case, and lbctl marks bare metal.
    wanted = "/" + instance.lower().removeprefix("hardware-").lstrip("/")
    for resource in resources(show().get("values", {}).get("root_module", {})):
        current = resource["mode"] == "managed" and "deposed_key" not in resource
        id = f"/{resource.get('values', {}).get('id')}".lower()
        if current and resource["type"] == kind and id.endswith(wanted):
            return resource["address"]
    sys.exit(f"Terraform's state has no {kind} with the id {instance}.")


def bystanders(plan, kind, address):
    """-target brings along whatever the target depends on, which may be other instances."""
    return [
        change["address"]
        for change in plan.get("resource_changes", [])
        if change["type"] == kind and change["address"] != address
        if {"update", "delete"} & set(change["change"]["actions"])
    ]


def main(kind, instance, *options):
    address = address_of(kind, instance)
    with tempfile.TemporaryDirectory() as private:  # a plan holds secrets
        plan = str(Path(private, "tfplan"))
        terraform("plan", "-input=false", f"-target={address}", f"-out={plan}", *options)
        if others := bystanders(show(plan), kind, address):
            sys.exit(f"Applying {address} would also change {', '.join(others)}.")
        terraform("apply", "-input=false", plan)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
