"""cluster.yaml and aws/stack.yaml, as far as they can be checked without AWS."""

import copy
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
import tomllib
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import botocore.session
import pytest
import yaml
from botocore.validate import ParamValidator
from ray.autoscaler._private.util import prepare_config, validate_config

from doctta_platform.cluster import launcher
from doctta_platform.cluster.launcher import ClusterFile, read_cluster_file, tunnel
from doctta_platform.errors import UserError

ROOT = Path(__file__).parents[2]
SHIPPED = (ROOT / "cluster.yaml").read_text()
EDITED = SHIPPED.replace("s3://EDIT-ME", "s3://acme").replace("sg-EDIT-ME", "sg-0123456789abcdef0")
SPOT = EDITED.replace("# InstanceMarketOptions", "InstanceMarketOptions")
# As Ray sees it: a key that the file leaves out has Ray's default here.
CONFIG = prepare_config(yaml.safe_load(EDITED))
NODES = {name: kind["node_config"] for name, kind in CONFIG["available_node_types"].items()}
STACK = yaml.safe_load((ROOT / "aws" / "stack.yaml").read_text())
RESOURCES = {name: resource["Properties"] for name, resource in STACK["Resources"].items()}
LOCAL = {
    "cluster_name": "lab",
    "provider": {"type": "local", "head_ip": "127.0.0.1", "worker_ips": []},
    "auth": {"ssh_user": "me"},
}


@pytest.fixture(scope="module")
def launch_errors():
    ec2 = botocore.session.get_session().get_service_model("ec2")
    shape = ec2.operation_model("RunInstances").input_shape

    def errors_of(node):
        return ParamValidator().validate(node | {"MinCount": 1, "MaxCount": 1}, shape)

    return errors_of


@pytest.mark.parametrize(("text", "market"), [(EDITED, None), (SPOT, {"MarketType": "spot"})])
def test_ray_and_botocore_accept_the_file(text, market, launch_errors):
    config = prepare_config(yaml.safe_load(text))
    validate_config(config)
    head, gpu = (kind["node_config"] for kind in config["available_node_types"].values())
    assert launch_errors(head).generate_report() == launch_errors(gpu).generate_report() == ""
    assert gpu.get("InstanceMarketOptions") == market
    assert "InstanceMarketOptions" not in head


def test_botocore_catches_the_misspelt_node_setting_that_ray_lets_through(launch_errors):
    config = prepare_config(yaml.safe_load(EDITED.replace("Encrypted:", "Encripted:")))
    validate_config(config)
    errors = launch_errors(config["available_node_types"]["gpu"]["node_config"])
    assert "Encripted" in errors.generate_report()


def test_the_head_trains_nothing_and_gpu_workers_scale_from_zero():
    head, gpu = CONFIG["available_node_types"].values()
    assert head["resources"] == {"CPU": 0}
    assert gpu["min_workers"] == 0 < gpu["max_workers"]
    assert min(gpu["resources"]["CPU"], gpu["resources"]["GPU"]) >= 1


@pytest.mark.parametrize("node", NODES.values(), ids=NODES)
def test_no_node_is_left_to_rays_open_defaults(node):
    assert node["SecurityGroupIds"]
    assert node["IamInstanceProfile"]
    assert node["MetadataOptions"]["HttpTokens"] == "required"
    assert [disk["Ebs"]["Encrypted"] for disk in node["BlockDeviceMappings"]] == [True]


def test_ray_starts_with_a_token_on_loopback_and_without_statistics():
    assert CONFIG["auth_mode"] == "token"
    *_, start, connect = CONFIG["head_start_ray_commands"]
    assert re.findall(r"--dashboard-host=(\S+)", start) == ["127.0.0.1"]
    assert "RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:" in start
    assert connect == "doctta-platform connect ~/ray_bootstrap_config.yaml --head"


def test_nodes_install_this_checkout_and_nothing_of_rays_choosing():
    for role in ("head", "worker"):
        assert CONFIG[f"{role}_setup_commands"] == [f"~/doctta-platform/scripts/setup-node {role}"]
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    built_from = [*wheel["packages"], *wheel["force-include"], project["project"]["readme"]]
    needed = {path.split("/")[0] for path in built_from} | {"LICENSE", "pyproject.toml", "scripts"}
    assert CONFIG["file_mounts"] == {f"~/doctta-platform/{name}": name for name in needed}


@pytest.mark.parametrize(
    ("provider", "variables"),
    [({"type": "aws", "region": "eu-west-1"}, "false eu-west-1"), ({"type": "local"}, "")],
)
def test_a_workers_shell_gets_the_heads_settings(tmp_path, provider, variables):
    head, worker, programs = tmp_path / "head", tmp_path / "worker", Path(sys.executable).parent
    head.mkdir()
    worker.mkdir()
    (head / "ray_bootstrap_config.yaml").write_text(json.dumps({"provider": provider}))

    def on(home, *command):
        environment = {"HOME": str(home), "PATH": os.defpath}
        return subprocess.check_output(command, env=environment, text=True)

    on(head, ROOT / "scripts" / "setup-node", "head", programs)
    [synced] = CONFIG["cluster_synced_files"]
    shared = Path(synced).relative_to(f"/home/{CONFIG['auth']['ssh_user']}")
    (head / shared).rename(worker / shared)
    on(worker, ROOT / "scripts" / "setup-node", "worker", programs)

    show = "echo $(command -v python) $AWS_EC2_METADATA_DISABLED $AWS_DEFAULT_REGION"
    assert on(worker, "bash", "-lc", show).split() == [f"{programs}/python", *variables.split()]
    assert (worker / shared / "conda-pins").read_text() == f"python=={sys.version.split()[0]}\n"


STAND_IN_CONDA = f"""#!/bin/sh
echo "$@" >>"$HOME/asked"
case "$*" in *--dry-run*) exit 1 ;; esac
mkdir -p .conda/bin
printf '#!/bin/sh\\nexec {sys.executable} "$@"' >.conda/bin/python
printf '#!/bin/sh\\n' >.conda/bin/pip
chmod +x .conda/bin/*
"""


def test_nodes_get_detectron2_only_if_asked_and_if_the_workers_can_have_it(tmp_path, write):
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    write("ray_bootstrap_config.yaml", {"provider": {"type": "local"}})
    write("bin/micromamba", STAND_IN_CONDA).chmod(0o755)

    def set_up(role, **more):
        asked = write("asked", "")
        variables = {"HOME": str(tmp_path), "PATH": f"{tmp_path}/bin:{os.defpath}", **more}
        command = [tmp_path / "scripts" / "setup-node", role]
        done = subprocess.run(command, env=variables, capture_output=True, text=True)
        return done.returncode, asked.read_text(), done.stderr

    status, asked, _ = set_up("head")
    assert (status, "python>=" in asked, "=*=" in asked) == (0, True, False)
    shutil.rmtree(tmp_path / ".conda")
    status, asked, _ = set_up("worker")
    assert (status, asked.split()[-1]) == (0, f"python=={sys.version.split()[0]}")

    status, asked, err = set_up("head", DETECTRON2="1")
    assert (status, "detectron2=*=cuda* python==" in asked) == (2, True)
    assert "no CUDA detectron2 for python==" in err


def test_a_colleague_may_find_the_head_and_nothing_else():
    (rule,) = RESOURCES["ConnectPolicy"]["PolicyDocument"]["Statement"]
    assert rule["Action"] == ["ec2:DescribeInstances"]


def statements_of(node):
    """Follows a node's profile, by its name in cluster.yaml, to the stack's policies."""
    suffix = NODES[node]["IamInstanceProfile"]["Name"].removeprefix(CONFIG["cluster_name"])
    name = {"Fn::Sub": "${AWS::StackName}" + suffix}
    [profile] = [found for found in RESOURCES.values() if found.get("InstanceProfileName") == name]
    [role] = [RESOURCES[role["Ref"]] for role in profile["Roles"]]
    assert "Policies" not in role
    policies = [RESOURCES[policy["Ref"]] for policy in role["ManagedPolicyArns"]]
    return [rule for policy in policies for rule in policy["PolicyDocument"]["Statement"]]


def grants_of(node, action):
    return [rule for rule in statements_of(node) if action in rule["Action"]]


def test_a_worker_may_use_the_bucket_and_nothing_else():
    granted = {
        action: rule["Resource"]["Fn::Sub"]
        for rule in statements_of("gpu")
        for action in rule["Action"]
    }
    assert granted == {
        "s3:ListBucket": "${Bucket.Arn}",
        "s3:ListBucketMultipartUploads": "${Bucket.Arn}",
        "s3:GetObject": "${Bucket.Arn}/*",
        "s3:PutObject": "${Bucket.Arn}/*",
        "s3:DeleteObject": "${Bucket.Arn}/*",
        "s3:AbortMultipartUpload": "${Bucket.Arn}/*",
    }


def test_the_head_may_also_start_and_end_its_own_workers():
    more = [rule for rule in statements_of("head") if rule not in statements_of("gpu")]
    assert {action for rule in more for action in rule["Action"]} == {
        "ec2:CreateTags",
        "ec2:DescribeInstances",
        "ec2:RunInstances",
        "ec2:TerminateInstances",
        "iam:PassRole",
        "ssm:GetParameters",
    }
    # Otherwise Ray would stop and start instances, which the role does not allow.
    assert CONFIG["provider"]["cache_stopped_nodes"] is False
    assert [rule["Action"] for rule in more if rule["Resource"] == "*"] == [
        ["ec2:DescribeInstances"]
    ]
    assert all("Condition" in rule for rule in more if ":instance/" in str(rule["Resource"]))
    [ending] = grants_of("head", "ec2:TerminateInstances")
    assert ending["Condition"] == {
        "StringEquals": {"aws:ResourceTag/ray-cluster-name": {"Ref": "AWS::StackName"}}
    }
    [passing] = grants_of("head", "iam:PassRole")
    assert passing["Resource"] == {"Fn::GetAtt": ["WorkerRole", "Arn"]}
    [reading] = grants_of("head", "ssm:GetParameters")
    readable = reading["Resource"]["Fn::Sub"].partition(":parameter")[2].removesuffix("*")
    assert NODES["gpu"]["ImageId"].startswith(f"resolve:ssm:{readable}")


def test_only_ssh_from_the_named_range_comes_in():
    assert RESOURCES["Nodes"]["SecurityGroupIngress"] == [
        {"IpProtocol": "tcp", "FromPort": 22, "ToPort": 22, "CidrIp": {"Ref": "SshRange"}}
    ]
    [other] = [found for found in RESOURCES.values() if "IpProtocol" in found]
    assert other["SourceSecurityGroupId"] == other["GroupId"]
    ssh_range = STACK["Parameters"]["SshRange"]
    assert "Default" not in ssh_range
    assert re.fullmatch(ssh_range["AllowedPattern"], "203.0.113.7/32")
    assert not re.fullmatch(ssh_range["AllowedPattern"], "0.0.0.0/0")


def test_an_edited_file_gives_its_name_store_and_gpus(write):
    file = write("cluster.yaml", EDITED)
    assert read_cluster_file(file) == ClusterFile(file, "doctta", "s3://acme", has_gpus=True)


@pytest.mark.parametrize(("old", "new"), [(", GPU: 1", ""), ("max_workers: 8", "max_workers: 0")])
def test_a_cluster_that_can_start_no_gpu_has_none(write, old, new):
    assert not read_cluster_file(write("cluster.yaml", EDITED.replace(old, new))).has_gpus


def test_the_copy_that_ray_up_leaves_on_the_head_is_read_too(write):
    from ray.autoscaler._private.commands import _set_up_config_for_head_node
    from ray.autoscaler.node_provider import NodeProvider

    provider = NodeProvider(CONFIG["provider"], "doctta")
    _, on_head = _set_up_config_for_head_node(copy.deepcopy(CONFIG), provider, False, True)
    with on_head:
        file = Path(on_head.name)
        assert read_cluster_file(file) == ClusterFile(file, "doctta", "s3://acme", has_gpus=True)


def test_a_local_providers_file_is_read_in_silence(write, capfd):
    # Ray warns that there are fewer addresses than workers.
    file = write("lab.yaml", LOCAL | {"max_workers": 3})
    assert read_cluster_file(file) == ClusterFile(file, "lab", None, has_gpus=False)
    assert capfd.readouterr().out == ""


MISTAKES = {
    "provider.doctta_store: replace EDIT-ME": SHIPPED,
    "head.node_config.SecurityGroupIds: replace": SHIPPED.replace("s3://EDIT-ME", "s3://acme"),
    "provider.doctta_store: give s3://": EDITED.replace("s3://acme", "acme"),
    "idle_timeout_minutes: 'soon' is not": EDITED.replace("minutes: 15", "minutes: soon"),
    "'max_wrokers' was unexpected": EDITED.replace("max_workers", "max_wrokers"),
    "`head_node_type` must be one of": EDITED.replace("head_node_type: head", "head_node_type: x"),
    "Unsupported node provider: moon": EDITED.replace("type: aws", "type: moon"),
    "supply a `head_ip`": "provider: {type: local}",
    "line 2:": "provider: [aws\nauth: {}",
    "provider.type: missing": "name: a-job",
}


@pytest.mark.parametrize("words", MISTAKES)
def test_a_mistake_is_named_in_one_line_with_its_file_and_place(write, words):
    file = write("cluster.yaml", MISTAKES[words])
    with pytest.raises(UserError, match=rf"\A{re.escape(str(file))}: .*{re.escape(words)}.*\Z"):
        read_cluster_file(file)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(UserError, match=r"gone\.yaml: cannot read .*No such file"):
        read_cluster_file(tmp_path / "gone.yaml")


@pytest.fixture
def fake_aws(tmp_path, monkeypatch):
    """EC2 with no instances, and instance metadata with no role. Gives the paths asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            asked.append(self.path)
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_response(200 if self.path == "/" else 404)
            self.end_headers()
            self.wfile.write(b"<DescribeInstancesResponse/>")

        do_GET = do_POST = do_PUT = answer  # noqa: N815

    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("HOME", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        for name in ("AWS_ENDPOINT_URL", "AWS_EC2_METADATA_SERVICE_ENDPOINT"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{server.server_port}")
        yield asked
        server.shutdown()


@pytest.mark.parametrize("allowed", [False, True])
def test_a_tunnel_asks_instance_metadata_only_when_told_to(write, fake_aws, monkeypatch, allowed):
    if allowed:
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "false")
    file = write("cluster.yaml", EDITED)
    with pytest.raises(UserError, match=r"find the head: .*credentials"), tunnel(file):
        pass
    assert bool(fake_aws) == allowed


def test_a_tunnel_to_a_cluster_that_is_down_says_how_to_start_it(write, fake_aws, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "made-up")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "made-up")
    file = write("cluster.yaml", EDITED)
    with pytest.raises(UserError, match="doctta is not running; run: ray up"), tunnel(file):
        pass


def test_a_tunnel_gives_up_on_a_silent_head_and_leaves_nothing_running(write, monkeypatch):
    monkeypatch.setattr(launcher, "CONNECT_SECONDS", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(5)
        hold = f"exec 3<>/dev/tcp/127.0.0.1/{silent.getsockname()[1]}; sleep 60"
        auth = {"ssh_user": "me", "ssh_proxy_command": f"bash -c '{hold}'"}
        file = write("lab.yaml", LOCAL | {"auth": auth})
        monkeypatch.setenv("RAY_TMPDIR", str(file.parent))
        with pytest.raises(UserError, match=r"cannot reach the head .*no answer"), tunnel(file):
            pass
        # The proxy held this connection for as long as it lived.
        with silent.accept()[0] as connection:
            connection.settimeout(5)
            assert connection.recv(1) == b""
