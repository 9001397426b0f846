"""The languages that are parsed. Each entry names kinds of node in its tree-sitter grammar."""

import posixpath
import re
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Language:
    """Lists of suffixes and of kinds are separated by spaces."""

    # The grammar's module, less `tree_sitter_`, and its function if that is not `language`.
    grammar: str
    suffixes: str
    functions: str
    types: str = ""
    values: str = ""
    # Fields, prototypes and `impl` blocks: meant only when nothing else has their name.
    secondary: str = ""
    # Owners that a symbol may leave out.
    namespaces: str = ""
    # Functions without a name. What they define is local.
    closures: str = ""
    # Parents, and earlier siblings, that are part of a definition.
    wrappers: str = ""
    attributes: str = ""
    # Whether a line break or a space can change how the same tokens are parsed.
    layout_matters: bool = False
    # Blocks that only indentation marks.
    indented: str = ""
    # Where ' and " are the same, unless the string holds a match of this.
    same_quotes_unless: bytes | None = None
    # Comments that a compiler reads.
    directives: bytes = rb"\A#!"
    has_attributes_in_comments: bool = False
    has_macros: bool = False


_NEVER = rb"(?!)"

_JAVASCRIPT = Language(
    "javascript",
    ".js .jsx .mjs .cjs",
    functions="function_declaration generator_function_declaration function_expression"
    " generator_function method_definition function_signature method_signature"
    " abstract_method_signature call_expression",
    types="class_declaration class abstract_class_declaration interface_declaration"
    " enum_declaration type_alias_declaration",
    values="variable_declarator field_definition public_field_definition",
    secondary="assignment_expression pair property_signature enum_assignment export_statement",
    namespaces="internal_module module",
    closures="arrow_function function_expression generator_function",
    wrappers="export_statement lexical_declaration variable_declaration expression_statement"
    " ambient_declaration assignment_expression",
    attributes="decorator",
    layout_matters=True,
    same_quotes_unless=_NEVER,
    directives=rb"\A///\s*<|\A\W*(?:@ts-|@jsx|@flow|[@#]__\w+__|webpack[A-Z]|@vite-)",
)
_C = Language(
    "c",
    ".c",
    functions="function_definition preproc_function_def",
    types="struct_specifier union_specifier enum_specifier class_specifier type_definition"
    " alias_declaration concept_definition",
    values="preproc_def enumerator",
    secondary="declaration field_declaration",
    namespaces="namespace_definition",
    closures="lambda_expression",
    wrappers="template_declaration friend_declaration linkage_specification",
    has_macros=True,
)

LANGUAGES = (
    Language(
        "python",
        ".py .pyi .pyw",
        functions="function_definition",
        types="class_definition type_alias_statement",
        values="assignment augmented_assignment",
        wrappers="decorated_definition expression_statement assignment",
        layout_matters=True,
        indented="block",
        same_quotes_unless=_NEVER,
        directives=rb"\A#!|\A#.*coding[:=]|\A#\s*cython:",
    ),
    _JAVASCRIPT,
    replace(_JAVASCRIPT, grammar="typescript.language_typescript", suffixes=".ts .mts .cts"),
    replace(_JAVASCRIPT, grammar="typescript.language_tsx", suffixes=".tsx"),
    Language(
        "go",
        ".go",
        functions="function_declaration method_declaration method_elem",
        types="type_spec type_alias",
        values="const_spec var_spec",
        secondary="field_declaration",
        namespaces="package_clause",
        closures="func_literal",
        wrappers="type_declaration const_declaration var_declaration",
        layout_matters=True,
        directives=rb"\A//(?:go:|export |line | ?\+[a-z])|#\s*(?:cgo|include|define)\b",
        has_attributes_in_comments=True,
    ),
    Language(
        "rust",
        ".rs",
        functions="function_item function_signature_item macro_definition",
        types="struct_item enum_item union_item trait_item type_item associated_type mod_item",
        values="const_item static_item enum_variant",
        secondary="impl_item field_declaration",
        attributes="attribute_item",
    ),
    Language(
        "java",
        ".java",
        functions="method_declaration constructor_declaration compact_constructor_declaration"
        " annotation_type_element_declaration",
        types="class_declaration interface_declaration enum_declaration record_declaration"
        " annotation_type_declaration",
        values="enum_constant",
        secondary="variable_declarator",
        namespaces="package_declaration",
        closures="lambda_expression object_creation_expression static_initializer",
        wrappers="field_declaration constant_declaration local_variable_declaration",
    ),
    _C,
    replace(_C, grammar="cpp", suffixes=".h .cc .cpp .cxx .c++ .hh .hpp .hxx .h++ .ipp .inl .cu"),
    Language(
        "c_sharp",
        ".cs",
        functions="method_declaration constructor_declaration destructor_declaration"
        " operator_declaration conversion_operator_declaration indexer_declaration"
        " property_declaration event_declaration local_function_statement",
        types="class_declaration struct_declaration interface_declaration enum_declaration"
        " record_declaration delegate_declaration",
        values="enum_member_declaration",
        secondary="variable_declarator",
        namespaces="namespace_declaration file_scoped_namespace_declaration",
        wrappers="variable_declaration field_declaration event_field_declaration"
        " local_declaration_statement",
    ),
    Language(
        "ruby",
        ".rb .rake .gemspec .ru Rakefile Gemfile",
        functions="method singleton_method alias call",
        types="class module",
        values="assignment",
        wrappers="if_modifier unless_modifier",
        layout_matters=True,
        same_quotes_unless=rb"\\|#[{$@]",
        directives=rb"\A#!|\A#.*(?:coding|frozen.string.literal|shareable.constant.value):",
    ),
    Language(
        "php.language_php",
        ".php",
        functions="function_definition method_declaration",
        types="class_declaration interface_declaration trait_declaration enum_declaration",
        values="const_element enum_case",
        secondary="property_element",
        namespaces="namespace_definition",
        closures="anonymous_function anonymous_class",
        wrappers="const_declaration property_declaration",
        same_quotes_unless=rb"[\\$]",
        directives=rb"\A/\*[\s\S]*[\s*]@[A-Z]",  # Annotations, as Doctrine reads them.
        has_attributes_in_comments=True,
    ),
    Language(
        "kotlin",
        ".kt .kts",
        functions="function_declaration secondary_constructor anonymous_initializer",
        types="class_declaration object_declaration type_alias",
        values="enum_entry",
        secondary="property_declaration class_parameter",
        namespaces="package_header companion_object",
        closures="lambda_literal object_literal",
        attributes="annotation annotated_expression",
        layout_matters=True,
    ),
    Language(
        "swift",
        ".swift",
        functions="function_declaration protocol_function_declaration init_declaration"
        " deinit_declaration subscript_declaration",
        types="class_declaration protocol_declaration typealias_declaration"
        " associatedtype_declaration",
        values="property_declaration protocol_property_declaration enum_entry",
        closures="lambda_literal computed_property",
        layout_matters=True,
        directives=rb"\A//\s*swift-tools-version",
    ),
    Language(
        "bash",
        ".sh .bash",
        functions="function_definition",
        secondary="variable_assignment",
        wrappers="declaration_command",
        layout_matters=True,
        same_quotes_unless=rb"[\\$`!]",
        directives=rb"\A#(?:!|SBATCH|PBS)",
    ),
)

_BY_SUFFIX = {suffix: each for each in LANGUAGES for suffix in each.suffixes.split()}
_INTERPRETER = re.compile(
    rb"#!.*\b(?:(?P<py>python)|(?P<js>node)|(?P<rb>ruby)|(?P<sh>(?:ba)?sh\b))"
)


def suffix_of(path: str) -> str:
    """The suffix in lower case, or the whole name of a file such as `Makefile`."""
    return posixpath.splitext(path)[1].lower() or posixpath.basename(path)


def language_of(path: str, first_line: bytes = b"") -> Language | None:
    suffix = suffix_of(path)
    if "." not in suffix and (script := _INTERPRETER.match(first_line[:200])):
        suffix = f".{script.lastgroup}"
    return _BY_SUFFIX.get(suffix)


def family_of(path: str) -> str:
    """JavaScript moves to TypeScript files and C to headers, but no code moves to a manual."""
    language = language_of(path)
    return language.functions if language else suffix_of(path)
