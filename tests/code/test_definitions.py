"""Which lines a symbol means, in each language."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cairnd.code.languages import LANGUAGES
from cairnd.code.source import Span, code_of

# The lines that begin with » are the symbol's. A ¶ is a line break.
SYMBOLS = """
a.py hook | »hook = None¶LIMIT = 1¶if WINDOWS:¶»    def hook():¶»        return 1
a.py A.size | class A:¶»  @property¶»  def size(s): ...¶»¶»  @size.setter¶»  def size(s, n): ...
a.py run | class A:¶  def run(s): ...¶»def run():¶»  pass¶  # after¶x = 1
a.py b | »a, b = 1, 2¶def f():¶  b = 3
pkg/net.py pkg.net.get | »def get(): ...
a.js Door.open | class Lid { open() {} }¶class Door {¶»  open = () => {¶»  }¶}
a.js Door.open | function Door() {}¶»Door.prototype.open = function () {¶»}
a.js res.header | res.a = 1¶»res.set =¶»res.header = function header() {¶»}
a.js Door.knock | class Door { constructor() {¶»  this.knock = () => {}¶} }
a.js routes.home | const routes = {¶  away: 1,¶»  home() {¶»  },¶}
a.js default | »export default () => {¶»}
a.ts Shop.till | class Shop {¶»  till(): number {¶»  }¶  buy() {¶    const till = 1¶  }¶}
a.ts Shop.buy | class Shop {¶»  @Get("/")¶»  private buy(¶»    n: number¶»  ) {}¶}
a.ts Shop.#key | class Shop {¶»  #key = 1¶  key = 2¶}
a.ts width | »export function width(x: string): 1¶»export function width(x: any) {¶»}
a.ts sum | »export const sum = (¶»  a: number¶») =>¶»  a + 1¶sum(1)
a.tsx Page | »export const Page = memo(() => (¶»  <p>it's</p>¶»))
a.go Sink.Close | func (s *Source) Close() {}¶»func (s *Sink[T]) Close() {¶»}
a.go (*Sink).Close | »func (s *Sink) Close() {¶»\tq := `¶»x`¶»out:¶»\treturn¶»}
a.go B | type (¶\tA int¶»\tB int¶)
a.go Green | »const (¶»\tRed = iota¶»\tGreen¶»)
a.go B | »const (¶»\tA = 1¶»\tB¶»)
a.go page | package a¶// Doc.¶»//go:embed page.html¶»var page string
a.php A::home | <?php class A {¶»/** @Route("/") */¶»function home() {}¶}
a.py ALL | »ALL = [1]¶B = 2¶»ALL += [3]
a.ts b | »export const a = 1,¶»  b = 2
A.java A.b | class A {¶»  private int a = 1,¶»    b = 2;¶}
a.rb SQL | »SQL = <<X # why¶»  select¶»X¶a
a.c f | #if 0¶int f() { return 1; }¶#else¶»int f() { return 2; }¶#endif
a.go main | package main¶import "os"¶»func main() {}
a.go io.Open | package io¶»func Open() {}
a.rs Sink::new | impl Source { fn new() {} }¶impl<T> Sink<T> {¶»  #[inline]¶»  fn new() {}¶}
a.rs Sink | »#[derive(Debug)]¶»struct Sink;¶impl Sink {}
a.rs Debug::fmt | impl Display for A { fn fmt() {} }¶»impl fmt::Debug for A { fn fmt() {} }
a.rs trim | »fn trim() {}¶mod tests {¶  fn trim() {}¶}
a.rs A::path | struct A { path: u8 }¶impl A {¶»  fn path() {}¶}
A.java A.poll | class A {¶  void a() {¶    poll(3); // more¶  }¶»  @B¶»  int poll(¶»    int n) {}¶}
A.java A.put | class A {¶»  void put() {}¶  void get() {}¶»  void put(int n) {}¶}
A.java A.A | class A {¶»  A() {}¶  void b() {}¶}
A.java A | »class A {¶»  A() {}¶»}
a.c mix | int mix(int a,¶  int b);¶»int mix(int a, int b) {¶»#if A¶»#endif¶»done:¶»  ;¶»}
a.c point | struct point *p;¶»typedef struct {¶»  int x;¶»} point;
a.c MAX | »#define MAX(a, b) \\¶»  (a)¶int x;
a.c opens | TEST_IMPL(shuts) {}¶»TEST_IMPL(opens) {¶»}
a.cc Sink::Close | int Source::Close() {}¶»template <class T>¶»int& Sink<T>::Close() {¶»}
a.h Db::Get | class DB_EXPORT Db : public A {¶»  int Get() LOCKS_HELD(mu) {¶»  }¶};
a.h ns::Key::operator== | namespace ns { struct Key {¶»  bool operator==(Key k) {}¶}; }
a.h size | »LIB_API int size() {¶»}
a.cc Pool.Grows | TEST(Pool, Shrinks) {}¶»TEST(Pool, Grows) {¶»}
A.cs A.Wipe | namespace N;¶class A {¶»  [Authorize]¶»  void Wipe() {¶»#if X¶»#endif¶»  }¶}
A.cs N.A.Half | namespace N { class A {¶»  int Half(int n) => n / 2;¶} }
a.rb Door#open | class Lid; def open; end; end¶class Door¶»  def open¶»  rescue¶»    1¶»  end¶end
a.rb A::B.ok? | module A::B¶»  private def ok?¶»    <<X¶»text¶»X¶»  end¶end
a.rb SQL | »SQL = <<~X¶»  text¶»X¶B = 1
a.php App\\Door::open | <?php namespace App;¶class Door {¶»  #[Get]¶»  function open() {¶»  }¶}
a.kt Door.of | class Door {¶  companion object {¶»    @JvmStatic¶»    fun of() = 1¶  }¶}
a.kt String.shout | fun Int.shout() = 1¶»fun String.shout() =¶»  this
a.swift Door.open | struct Door {}¶extension Door {¶»  @objc¶»  func open() {¶»  }¶}
a.swift Door.init | class Door {¶»  init() {}¶  deinit {}¶}
a.sh main | main¶»main() {¶»cat <<X¶»}¶»X¶»}¶main
deploy main | #!/bin/sh¶»function main {¶»  a¶»}
a.lua Door.open | function Lid:open()¶end¶»function Door:open()¶»  x = {¶»1}¶»end¶y = 1
a.ex Door.open | defmodule Door do¶»  def open(1) do¶»  rescue¶»  end¶»  def open(2), do: 2¶end
a.scala Door.open | object Lid {¶  def open = 1¶}¶object Door {¶»  def open = {¶»// why¶»  }¶}
""".strip().split("\n")


def code(path, text):
    return code_of(path, text.replace("»", "").encode().split("¶".encode()))


@pytest.mark.parametrize("case", SYMBOLS)
def test_a_symbol_is_its_whole_definition(case):
    place, marked = case.split(" | ")
    path, symbol = place.split()
    own = [number for number, line in enumerate(marked.split("¶"), 1) if line.startswith("»")]
    (piece,) = code(path, marked).find(symbol)
    assert [number for first, last in piece.spans for number in range(first, last + 1)] == own
    assert code(path, marked).find(f"Nope.{symbol}") == []


def test_a_name_with_several_owners_is_ambiguous():
    found = code("a.go", "func (a A) Close() {}¶func (b B) Close() {}").find("Close")
    assert [piece.symbol for piece in found] == ["A.Close", "B.Close"]


def test_a_call_defines_nothing():
    assert code("a.ts", "start(1)¶if (a) {¶  start(¶2)¶}").find("start") == []


FRAGMENTS = [*"(){}[],;'\"`\\#/*<>|=\n\t é\0", "def f", "class ", "func ", "end", "//", "<?php "]


@pytest.mark.parametrize("suffix", [*(x.suffixes.split()[0] for x in LANGUAGES), ".yml", ".css"])
@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(FRAGMENTS), min_size=1, max_size=30))
def test_broken_code_is_read_and_no_name_in_it_is_lost(suffix, fragments):
    before = code(f"a{suffix}", "".join(fragments).replace("\n", "¶"))
    after = code(f"a{suffix}", "added¶" + "".join(fragments).replace("\n", "¶"))
    keys = [each.piece(Span(1, len(each.lines))).key for each in (before, after)]
    assert keys[1] is None or keys[0] != keys[1]
    assert all(piece.span.last <= len(before.lines) for piece in before.find("f"))
