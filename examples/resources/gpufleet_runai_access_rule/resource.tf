resource "gpufleet_runai_access_rule" "vision_team" {
  subject_type = "group"
  subject_id   = "vision-team"
  role         = "L1 researcher"
  scope_type   = "project"
  scope_id     = gpufleet_runai_project.vision.id
}
