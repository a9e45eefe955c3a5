; Ways of writing that no name shows, as tree-sitter queries. The rows of implied.toml and
; habits.toml name a sign by its capture.

[(print_statement) (exec_statement) (except_clause ",")] @python_2
(named_expression) @walrus
(ERROR "async" @async_name)
(keyword_argument name: (_) @async_name (#eq? @async_name "async"))
(assignment left: (_) @async_name (#eq? @async_name "async"))
(call function: (_) @_class arguments: (_ (keyword_argument name: (_) @old_optimizer))
 (#any-of? @old_optimizer "lr" "decay") (#match? @_class "(Ada[a-z]{1,5}|Nadam|RMSprop|SGD)$"))
(assignment left: (pattern_list . (_) . (_) . (_) . (_) .) right: (call function: (_) @step_of_four)
 (#match? @step_of_four "env\\w{0,40}\\.step$"))
(call function: (attribute) @load_without_loader arguments: (argument_list . (_) .)
 (#eq? @load_without_loader "yaml.load"))
(attribute attribute: (_) @old_frame_access (#any-of? @old_frame_access "as_matrix" "ix"))
(function_definition name: (_) @test_function (#match? @test_function "^test_"))

[(raise_statement (expression_list)) (comparison_operator "<>") (parameters (tuple_pattern))
 (lambda_parameters (tuple_pattern))] @python_2
((integer) @python_2 (#match? @python_2 "[lL]$|^0+[1-9][0-9]*$"))
(call function: (identifier) @python_2_name (#any-of? @python_2_name "xrange" "raw_input" "execfile"))
(call function: (attribute attribute: (_) @python_2_name) (#eq? @python_2_name "has_key"))
(assignment left: (_) @python_2_shim (#any-of? @python_2_shim "xrange" "raw_input"))
[(typed_parameter) (typed_default_parameter) (keyword_separator) (nonlocal_statement)
 (function_definition return_type: (_)) (yield "from") (binary_operator "@")] @python_3
(call function: (identifier) @python_3 arguments: (argument_list "(" . ")") (#eq? @python_3 "super"))
[(interpolation) (assignment type: (_))] @python_3_6
(match_statement) @match

(keyword_argument name: (_) @inline_operator (#eq? @inline_operator "cpp_sources"))
(keyword_argument name: (_) @inline_cuda_operator (#eq? @inline_cuda_operator "cuda_sources"))
