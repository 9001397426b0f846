"""Which differences between two texts mean nothing."""

import pytest

from cairnd.code.source import Span, code_of

# A file name, then the text before and after. A ¶ is a line break.
SAME = r'''
a.py ¦ x = f('a', u'it\'s') ¦ x = f(¶    "a",  # why¶    "it's",¶)
a.py ¦ if a and \¶  b:¶  c = 1, 2 ¦ if (¶    a¶    and b¶):¶    c = 1, 2
a.py ¦ def f():¶  "Teh sum."¶  a; b ¦ def f():¶  """The sum."""¶  a¶  b
a.py ¦ from a import b, c ¦ from a import (¶  b,¶  c,¶)
a.py ¦ x = (1, 2) ¦ x = (1, 2,)
a.py ¦ # one two¶# three ¦ # one¶# two three
a.js ¦ const f = x => g('a', {b: 1}) ¦ const f = (x) =>¶  g("a", {¶    b: 1,¶  });
a.js ¦ x = `a ${b+1}` ¦ x = `a ${b + 1}`
a.tsx ¦ f = () => <p a='b'>one two</p> ¦ f = () => (¶  <p a="b">¶    one¶    two¶  </p>¶)
a.ts ¦ type A = 'a' | 'b' ¦ type A =¶  | "a"¶  | "b";
a.go ¦ var a = []int{1, 2} // teh ¦ var a = []int{¶1,¶2,¶} // the
a.rs ¦ fn f<T>(a: T) where T: B { m!(a) } ¦ fn f<T>(¶a: T,¶) where¶T: B,¶{ m!(a,) }
A.java ¦ class A { int a(int b) { return b; } } ¦ class A {¶/** Doc. */ int a(¶int b) {¶return b;¶}}
a.c ¦ #define A(b) (b + 1)¶int *a; ¦ #define A(b) \¶  (b+1) /* why */¶int* a;
a.cc ¦ A<B<int> > a; ¦ A<B<int>> a;
A.cs ¦ class A { int B => 1; } ¦ class A¶{¶    int B =>¶ 1;¶}
a.rb ¦ f('a', [1]) ¦ f(¶  "a",¶  [1,],¶) # why
a.php ¦ <?php f('a', [1]); ¦ <?php¶f(¶"a", [1,],¶); # why
a.kt ¦ fun f(a: Int) = g(a) ¦ fun f(¶  a: Int,¶) =¶  g(a) // why
a.swift ¦ func f() { g([1]) } ¦ func f() {¶  g([¶    1,¶  ]) // why¶}
a.sh ¦ if a; then b 'c' d; fi ¦ if a¶then¶  b "c" \¶    d # why¶fi
a.yml ¦ a:¶  b: 'c'¶  d: [1] ¦ a:  # why¶    b: c¶    d: [ 1, ]
a.json ¦ {"a":[1,2]} ¦ {¶  "a": [1, 2]¶}
a.toml ¦ a=1 ¦ # why¶a = 1
a.css ¦ a{color:red;} ¦ a {¶  color: red;¶}
Makefile ¦ a:¶	b ¦ # why¶a:¶¶	b
a.md ¦ One two¶three. ¦ One¶two three.
'''
DIFFERENT = r"""
a.py ¦ if a:¶  b¶  c ¦ if a:¶  b¶c
a.py ¦ x = (1,) ¦ x = (1)
a.py ¦ x = a[1,] ¦ x = a[1]
a.py ¦ x = (a + b) * c ¦ x = a + b * c
a.py ¦ x = f((a, b)) ¦ x = f(a, b)
a.py ¦ assert a, b ¦ assert (a, b)
a.py ¦ x = 'a b' ¦ x = 'a  b'
a.py ¦ x = 'a # b' ¦ x = 'a # c'
a.py ¦ x = 'a' ¦ x = b'a'
a.py ¦ x = r'\'' ¦ x = r"'"
a.py ¦ x = f'{a=}' ¦ x = f'{a = }'
a.py ¦ x = ['a', 'b'] ¦ x = ['a' 'b']
a.py ¦ # may be null ¦ # may not be null
a.py ¦ a = 1 ¦ # a = 1
a.js ¦ function f() { return a } ¦ function f() { return¶a }
a.js ¦ a;¶(b) ¦ a¶(b)
a.js ¦ x = [a,,] ¦ x = [a,]
a.js ¦ f((a, b)) ¦ f(a, b)
a.js ¦ f = () => ({}) ¦ f = () => {}
a.js ¦ for (;a;) b ¦ for (;;a) b
a.js ¦ if (a); b ¦ if (a) b
a.js ¦ x = `a ${b}` ¦ x = `a${b}`
a.js ¦ x = /a b/ ¦ x = /a  b/
a.ts ¦ // @ts-ignore¶a() ¦ a()
a.tsx ¦ x = <p><b/> <i/></p> ¦ x = <p><b/>¶<i/></p>
a.go ¦ //go:build linux¶package a ¦ //go:build darwin¶package a
a.go ¦ var a = 'x' ¦ var a = "x"
a.go ¦ var a = `x¶ y` ¦ var a = `x¶y`
a.rs ¦ const A: T = (1,); ¦ const A: T = (1);
a.rs ¦ m!(a, (1,)); ¦ m!(a, (1));
A.java ¦ class A { Object a = 'x'; } ¦ class A { Object a = "x"; }
a.c ¦ #define A(b) b ¦ #define A (b) b
a.c ¦ #define A "a b" ¦ #define A "a  b"
a.c ¦ #define A "http://a" ¦ #define A "http://b"
a.c ¦ #if A¶int a;¶#endif ¦ #if B¶int a;¶#endif
a.c ¦ /*¶#endif */¶int a = 1; /**/ int b; ¦ /*¶#endif */¶int a = 2; /**/ int b;
a.c ¦ int a = b - -c; ¦ int a = b-- -c;
a.h ¦ LIB_API int a() {} ¦ LIB_LOCAL int a() {}
A.cs ¦ #nullable enable¶class A {} ¦ #nullable disable¶class A {}
a.rb ¦ x = '#{a}' ¦ x = "#{a}"
a.rb ¦ a b ¦ a¶b
a.rb ¦ # frozen_string_literal: true¶a ¦ a
a.php ¦ <?php f('$a'); ¦ <?php f("$a");
a.kt ¦ fun f() { a -b } ¦ fun f() { a¶-b }
a.swift ¦ let a = "b c" ¦ let a = "b  c"
a.sh ¦ echo '$a' ¦ echo "$a"
a.sh ¦ a=b ¦ a= b
a.sh ¦ a b ¦ a; b
a.sh ¦ cat <<X¶ a¶X ¦ cat <<X¶a¶X
a.yml ¦ a:¶  b: 1¶  c: 2 ¦ a:¶  b: 1¶c: 2
a.yml ¦ a: no ¦ a: 'no'
a.yml ¦ a: |¶  b # c ¦ a: |¶  b # d
a.css ¦ a .b {} ¦ a.b {}
a.sql ¦ select 'a b' ¦ select 'a  b'
Makefile ¦ a:¶	b ¦ a:¶    b
Makefile ¦ A = b ¦ A = b # why
a.md ¦ ```¶a¶  b¶``` ¦ ```¶a¶b¶```
requirements.txt ¦ a¶b ¦ a b
a.js ¦ f = () => ({a: 1}) ¦ f = () => {a: 1}
a.js ¦ x = (a, b) ¦ x = a, b
a.go ¦ func f() { switch a(); {} } ¦ func f() { switch a() {} }
a.go ¦ // int f() { return 1; }¶import "C" ¦ // int f() { return 2; }¶import "C"
a.go ¦ // +kubebuilder:validation:Minimum=1¶var a int ¦ var a int
a.c ¦ #define A¶B c; ¦ #define A B¶c;
a.c ¦ int a = 1¶#if A¶-1¶#endif¶; ¦ int a = 1¶#if A -1¶#endif¶;
a.c ¦ #if 0¶int a = 1;¶#endif ¦ #if 0¶int a = 2;¶#endif
a.rb ¦ begin¶rescue A¶end ¦ begin¶rescue¶A¶end
a.rb ¦ def f a¶end ¦ def f¶a¶end
a.php ¦ <?php /** @Id */ class A {} ¦ <?php class A {}
a.kt ¦ fun f() { x = "a" + b } ¦ fun f() { x = "a"¶+ b }
a.sh ¦ a b\¶c ¦ a b c
a.sh ¦ [ -n a ] ¦ [-n a ]
a.rs ¦ macro_rules! m { ($a:tt) => { f($($a,)*) } } ¦ macro_rules! m { ($a:tt) => { f($($a)*) } }
a.rs ¦ m!(a in (1,)); ¦ m!(a in (1));
A.cs ¦ var a = typeof(D<,>); ¦ var a = typeof(D<>);
a.yml ¦ a: '1e3' ¦ a: 1e3
a.yml ¦ a: |¶  b ¦ a: |-¶  b
a.yml ¦ #cloud-config¶a: 1 ¦ a: 1
Makefile ¦ export define a¶#b¶endef ¦ export define a¶#c¶endef
a.rst ¦ So::¶¶  if a:¶    b¶  c ¦ So::¶¶  if a:¶    b¶    c
a.unknown ¦ a b ¦ a  b
"""


def are_alike(case):
    path, *texts = case.split(" ¦ ")
    files = [code_of(path, text.encode().split("¶".encode())) for text in texts]
    before, after = (code.piece(Span(1, len(code.lines))).key for code in files)
    return before is not None and before == after


@pytest.mark.parametrize("case", SAME.strip().split("\n"))
def test_cosmetic(case):
    assert are_alike(case)


@pytest.mark.parametrize("case", DIFFERENT.strip().split("\n"))
def test_not_cosmetic(case):
    assert not are_alike(case)
