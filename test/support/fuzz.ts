/** fast-check's settings: seeded and short, unless FUZZ_SEED and FUZZ_RUNS say otherwise. */
export const fuzzing = (runs) => ({
  seed: Number(process.env.FUZZ_SEED ?? 1),
  numRuns: Number(process.env.FUZZ_RUNS ?? runs),
})
