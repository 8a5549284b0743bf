import { availableParallelism } from 'node:os'
import { defineConfig } from 'vitest/config'

const project = (name: string, include: string, test: object) => ({ test: { name, include: [include], ...test } })

const offline = {
  setupFiles: ['test/support/setup.ts'],
  testTimeout: 180_000,
  unstubEnvs: true,
  unstubGlobals: true,
  restoreMocks: true,
}

/** A file that calls `vi.mock` needs its own copy of the library. */
const MOCKS_MODULES = 'test/**/*.isolated.test.ts'

export default defineConfig({
  test: {
    globalSetup: ['test/support/build.ts'],
    // Most tests spend much of their time waiting for a process or a paced answer.
    maxWorkers: 2 * availableParallelism(),
    projects: [
      project('offline', 'test/**/*.test.ts', {
        ...offline,
        exclude: ['test/{runners,cli,docs,race,live,browser,packed,recipes}/**', MOCKS_MODULES],
        // Loading the library again for each file would take half of the suite's time.
        isolate: false,
      }),
      project('isolated', MOCKS_MODULES, offline),
      project('runners', 'test/{runners,cli}/*.test.ts', offline),
      project('docs', 'test/docs/*.test.ts', { setupFiles: ['test/support/setup.ts'], testTimeout: 900_000 }),
      project('race', 'test/race/*.test.ts', {
        setupFiles: ['test/support/setup.ts'],
        fileParallelism: false,
        testTimeout: 300_000,
      }),
      project('live', 'test/live/*.test.ts', {
        globalSetup: ['test/live/servers.ts'],
        setupFiles: ['test/support/setup.ts'],
        fileParallelism: false,
        testTimeout: 600_000,
      }),
      project('browser', 'test/browser/*.test.ts', { testTimeout: 120_000 }),
      project('packed', 'test/packed/*.test.ts', {
        setupFiles: ['test/packed/setup.ts'],
        testTimeout: 900_000,
        hookTimeout: 900_000,
        maxConcurrency: 10,
      }),
      project('recipes', 'test/recipes/*.test.ts', {
        setupFiles: ['test/support/setup.ts'],
        testTimeout: 600_000,
        hookTimeout: 900_000,
      }),
    ],
  },
})
