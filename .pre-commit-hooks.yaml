# For https://pre-commit.com. Both hooks use the installed `cairn`, because a user has one daemon.
- id: cairn-check
  name: Cairn records still hold
  description: Fails when the staged change breaks a record, or changes code that bears on a claim.
  entry: cairn check --claims --staged
  language: system
  pass_filenames: false
  always_run: true
  stages: [pre-commit]
- id: cairn-check-all
  name: All Cairn records still hold
  description: Fails when any record is broken or has a claim in doubt, whatever is staged.
  entry: cairn check --claims
  language: system
  pass_filenames: false
  always_run: true
