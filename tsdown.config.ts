import { defineConfig, type UserConfig } from 'tsdown'

/** What users import. Jest needs CommonJS. */
const dual = {
  index: 'src/index.ts',
  matchers: 'src/matchers/standalone.ts',
  msw: 'src/fake/msw.ts',
  jest: 'src/jest/setup.ts',
  'jest-reporter': 'src/jest/reporter.ts',
  'vitest-plugin': 'src/vitest/plugin.ts',
  'vitest-reporter': 'src/vitest/reporter.ts',
}

/** Vitest runs its set-up files through Vite, so their imports of `vitest` must stay in the entry files. */
const esmOnly = {
  vitest: 'src/vitest/setup.ts',
  'vitest-tap': 'src/vitest/tap.ts',
  'vitest-projects': 'src/vitest/projects.ts',
}

/** Each is one file with only what it needs, since a worker's start is part of every measurement. */
const programs = {
  'timing-worker': 'src/transport/wire/timing-worker.ts',
  'lock-worker': 'src/support/locks/lock-worker.ts',
  'reach-worker': 'src/transport/wire/reach-worker.ts',
  supervisor: 'src/revision/supervisor.ts',
  cleaner: 'src/revision/cleaner.ts',
  'fake-worker': 'src/fake/fake-worker.ts',
}

/** birpc draws call IDs from `Math.random`. In a test suite that mocks it, concurrent calls would get the same ID. */
const countedRpcIds = {
  name: 'counted-rpc-ids',
  transform(code: string, file: string) {
    if (!/node_modules.birpc/.test(file)) return undefined
    return `${code.replace('const id = nanoid();', 'const id = String(++lastCallId);')}\nlet lastCallId = 0;`
  },
}

const common = {
  plugins: [countedRpcIds],
  platform: 'node',
  target: 'node20.19',
  logLevel: 'warn',
  // Drops doc comments from the JavaScript, for a smaller install. The declaration files keep them for editors.
  outputOptions: { comments: { jsdoc: false } },
  // birpc is ESM only, and Jest needs CommonJS.
  deps: { neverBundle: [/^@jest\//], onlyBundle: ['birpc'] },
  checks: { legacyCjs: false, pluginTimings: false },
} satisfies UserConfig

export default defineConfig([
  { ...common, entry: { ...dual, ...esmOnly, cli: 'src/cli/main.ts' }, format: 'esm', dts: true },
  { ...common, entry: dual, format: 'cjs', dts: true },
  ...Object.entries(programs).map(([name, file]) => ({
    ...common,
    entry: { [name]: file },
    format: 'esm' as const,
    dts: false,
  })),
])
