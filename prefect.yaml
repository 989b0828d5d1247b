# The scheduled evaluation, for a Prefect server of your own. In the workspace's folder:
#   prefect work-pool create hayrick --type process
#   prefect deploy --all
#   prefect worker start --pool hayrick
# `hayrick schedule` does the same on one machine without this file.
name: hayrick

# The worker runs in the workspace itself, where the store is. Nothing is cloned or copied.
pull:
  - prefect.deployments.steps.set_working_directory:
      directory: .

deployments:
  - name: nightly
    entrypoint: hayrick.flows.evaluate.evaluate
    parameters:
      workspace: "{{ $PWD }}"
    schedules:
      - cron: "0 2 * * *"
        timezone: UTC
    concurrency_limit:
      limit: 1
      collision_strategy: CANCEL_NEW
    work_pool:
      name: hayrick
      job_variables:
        working_dir: "{{ $PWD }}"
