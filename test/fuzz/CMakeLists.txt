# The quick, seeded pass over the readers. run.sh fuzzes the same ones with libFuzzer.
add_executable(fuzz_test readers.cc mutation_test.cc)
target_link_libraries(fuzz_test PRIVATE kirsch_test_support kirsch_test_settings kirsch_cli)
kirsch_unite_folders(fuzz_test)
add_test(NAME fuzz COMMAND fuzz_test --gtest_brief=1)
