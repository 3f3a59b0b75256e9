# Sends a notification when a run needs attention, fails or crashes. Put in the id of a notification
# block (`prefect block ls` shows it), then:
#
#   prefect automation create --from-file deployments/alert.yaml
name: reidnet needs attention
trigger:
  type: event
  posture: Reactive
  expect:
    - prefect.flow-run.NeedsAttention
    - prefect.flow-run.Failed
    - prefect.flow-run.Crashed
  match_related:
    prefect.resource.role: flow
    prefect.resource.name: reidnet
actions:
  - type: send-notification
    block_document_id: 00000000-0000-0000-0000-000000000000
    subject: "reidnet: {{ flow_run.state.name }}"
    body: "{{ flow_run.state.message }} {{ flow_run|ui_url }}"
