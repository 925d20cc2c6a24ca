# A cluster on AWS. First make aws/stack.yaml's bucket, roles and security group (docs/aws.md),
# then fill in the lines marked EDIT. From the root of this checkout:
#
#   ray up cluster.yaml --disable-usage-stats
#   doctta-platform connect cluster.yaml
#   doctta-platform sweep funsd
#
# This file has never run on AWS; docs/aws.md says what was checked.

# The stack has the same name: the roles may touch only the instances of this cluster.
cluster_name: doctta
max_workers: 8
# A new worker installs everything first, so it is worth keeping between jobs.
idle_timeout_minutes: 15
auth_mode: token

provider:
  type: aws
  region: us-west-2  # the stack's region
  doctta_store: s3://EDIT-ME  # EDIT: the stack's Store
  # A stopped instance would keep tenants' pages on its disk.
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    # It trains nothing. Its 32 GiB hold about 0.5 GB for each job and 0.3 GB for each trial.
    resources: {CPU: 0}
    node_config:
      InstanceType: r6i.xlarge
      # Ubuntu with NVIDIA's driver.
      ImageId: resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id
      # Without this key, Ray makes a group that opens SSH to everyone.
      SecurityGroupIds: [sg-EDIT-ME]  # EDIT: the stack's SecurityGroup
      # Without this key, Ray makes a role with full access to EC2 and S3.
      IamInstanceProfile: {Name: doctta-head}
      MetadataOptions: {HttpTokens: required, HttpPutResponseHopLimit: 1}
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 200, VolumeType: gp3, Encrypted: true, DeleteOnTermination: true}

  gpu:
    min_workers: 0
    # Jobs are checked against these numbers while no worker runs: change them with InstanceType.
    resources: {CPU: 8, GPU: 1}
    node_config:
      InstanceType: g5.2xlarge  # one A10G: 24 GB, bfloat16
      # For spot instances, uncomment:
      # InstanceMarketOptions: {MarketType: spot}
      ImageId: resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id
      SecurityGroupIds: [sg-EDIT-ME]  # EDIT: the same group
      IamInstanceProfile: {Name: doctta-worker}
      MetadataOptions: {HttpTokens: required, HttpPutResponseHopLimit: 1}
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 200, VolumeType: gp3, Encrypted: true, DeleteOnTermination: true}

# Not the whole checkout: Ray reads every file under a mount, even those that it does not send.
file_mounts:
  ~/doctta-platform/LICENSE: LICENSE
  ~/doctta-platform/README.md: README.md
  ~/doctta-platform/jobs: jobs
  ~/doctta-platform/platform: platform
  ~/doctta-platform/pyproject.toml: pyproject.toml
  ~/doctta-platform/scripts: scripts
rsync_exclude: [__pycache__]
# The head's versions and region, for the workers. Ray does not expand ~ here: it is ssh_user's home.
cluster_synced_files: [/home/ubuntu/.doctta-node]

# Left out, this would be Ray's default, which installs a nightly Ray.
setup_commands: []
# For LayoutLMv2, begin the head's command with DETECTRON2=1. The workers follow it.
head_setup_commands:
  - ~/doctta-platform/scripts/setup-node head
worker_setup_commands:
  - ~/doctta-platform/scripts/setup-node worker

# The launcher exports OMP_NUM_THREADS=1, which would hold every task to one thread.
# With statistics off, Ray still sends one report to say so; here it goes nowhere.
head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; unset OMP_NUM_THREADS;
    RAY_enable_autoscaler_v2=1
    RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9
    ray start --head --port=6379 --num-cpus=0 --dashboard-host=127.0.0.1
    --autoscaling-config=~/ray_bootstrap_config.yaml
  - doctta-platform connect ~/ray_bootstrap_config.yaml --head
worker_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; unset OMP_NUM_THREADS;
    RAY_USAGE_STATS_ENABLED=0 ray start --address=$RAY_HEAD_IP:6379
