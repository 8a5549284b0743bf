import { asObject, asText, type JsonObject, parseJson } from '../support/json.ts'
import { shared } from '../support/shared.ts'
import { matchTestName, type Relaunch } from '../test-scope/relaunch.ts'

export const LAUNCH_VARIABLE = 'INFERENCE_BUDGET_LAUNCH'

/** Settings that only Vitest's main process knows. The plugin passes them to the workers. */
export interface Launch {
  root: string
  configFile?: string
  mode?: string
  /** The names of the variables that were set before the configuration ran. */
  variables?: string[]
}

/** The environment before the project's set-up files ran. They may load a `.env` file that differs on the base. */
export const firstEnvironment = (): NodeJS.ProcessEnv => shared('first-environment', () => ({ ...process.env }))

/** `config` is the worker's resolved configuration. */
export function relaunchVitest(config: JsonObject, file: string, test: string | null): Relaunch {
  const first = firstEnvironment()
  const launch = parseJson(first[LAUNCH_VARIABLE] ?? '') as Launch | undefined
  const { root, configFile, mode, variables = Object.keys(first) } = launch ?? { root: String(config.root) }
  const options = {
    root,
    config: configFile,
    mode,
    project: asText(config.name),
    pool: asText(config.pool),
    globals: config.globals === true || undefined,
    testNamePattern: test && matchTestName(test),
    // Coverage slows the code down, so both sides must have the same setting.
    'coverage.enabled': asObject(config.coverage).enabled === true,
    reporter: 'dot',
    silent: true,
    allowOnly: true,
    retry: 0,
    bail: 0,
    testTimeout: 0,
    hookTimeout: 0,
  }
  const flags = Object.entries(options).flatMap(([name, value]) =>
    (value ?? null) === null ? [] : `--${name}=${value}`,
  )
  return {
    program: ['vitest', 'vitest.mjs'],
    nodeArguments: [],
    arguments: ['run', file, ...flags],
    environment: Object.fromEntries(variables.map((name) => [name, first[name]])),
    configFiles: configFile ? [configFile] : [],
  }
}
