# The nightly run on a Prefect work pool whose workers have reidnet installed:
#
#   prefect work-pool create reidnet --type process
#   SITE_INBOX=s3://footage/inbox SITE_STORE=s3://footage/site \
#     prefect deploy --all --prefect-file deployments/prefect.yaml
#   prefect worker start --pool reidnet
#
# Set SITE_SCHEDULER too to join a Dask cluster; without it, each run starts its own.
name: reidnet
pull: []

deployments:
  - name: nightly
    entrypoint: reid_flows.run.run
    work_pool:
      name: reidnet
    schedules:
      - cron: "30 2 * * *"
        timezone: UTC
    concurrency_limit:
      limit: 1
      collision_strategy: CANCEL_NEW
      grace_period_seconds: 60
    parameters:
      inputs: ["{{ $SITE_INBOX }}"]
      store: "{{ $SITE_STORE }}"
      scheduler: "{{ $SITE_SCHEDULER }}"
      settings: {}
