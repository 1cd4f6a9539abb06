resource "faulty_file" "a" {
  path = "@PLACE@/a"
}

resource "faulty_file" "b" {
  path       = "@PLACE@/b"
  depends_on = [faulty_file.a]
}

resource "faulty_file" "c" {
  path       = "@PLACE@/c"
  on_create  = "hang"
  depends_on = [faulty_file.b]
}
