#Tests of what Python cannot reach.Each is a program that fails by its exit status.
foreach (name binomial thread_limits)
add_executable(test_${name} test_${name}.cpp) target_include_directories(test_${name} PRIVATE../ src)
    target_link_libraries(test_${name} PRIVATE covary::covary) add_test(NAME ${name} COMMAND test_${name}) endforeach()
