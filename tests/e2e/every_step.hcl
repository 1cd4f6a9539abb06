deny_warnings = false
timeout       = "1h"

step "create" {
  config         = "a"
  plans          = { "faulty_file.a" = "create" }
  expect_warning = "Mind"
  deny_warnings  = true

  expect_planned "faulty_file.a.revision" { unknown = true }
  expect "faulty_file.a.secret" { sensitive = true }
  expect "faulty_file.a" { having = { content = "one", revision = 1 } }
  expect "faulty_file.a.id" { same_as = "faulty_file.a.path" }
  expect "faulty_file.a.tags" {
    equals   = ["y", "x"]
    contains = "x"
    size     = 2
    null     = false
  }
  assert {
    condition = faulty_file.a.content == var.text
  }
}

step "look" {
  config    = "a"
  variables = { text = "two" }
  plan_only = true
  plans     = { "faulty_file.a" = "update" }

  assert_plan {
    condition = faulty_file.a.content == "two"
  }
}

step "taint" {
  config  = "a"
  taint   = ["faulty_file.a"]
  plans   = { "faulty_file.a" = "replace" }
  replans = { "faulty_file.a" = "no-op" }

  expect "faulty_file.a.id" { changed = false }
}

step "import" {
  import        = "faulty_file.a"
  import_ignore = ["name"]
}

step "import by block" {
  import         = "faulty_file.a"
  import_by      = "block"
  import_id_from = "path"
}

step "refresh" {
  refresh       = true
  plans_nothing = true
}

step "gone" {
  disappears = "faulty_file.a"
}

step "skipped" {
  inline  = "not a configuration"
  only_on = "terraform < 1"
}

step "growth" {
  growth = 4
}

step "invalid" {
  inline = <<-EOT
    resource "faulty_file" "a" {
      path = []
    }
  EOT

  error {
    matching = "string.* required"
    at       = "faulty_file.a.path"
  }
}

step "destroy" {
  destroy = true
}

step "interrupt" {
  config                = "slow.tf"
  interrupt             = "faulty_file.b"
  interrupt_when_exists = "b.marker"
  interrupt_within      = "2m"

  expect "faulty_file.b.path" { equals = "b" }
}
