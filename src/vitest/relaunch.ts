import { asObject, asText, type JsonObject, parseJson } from '../support/json.ts'
import { shared } from '../support/shared.ts'
import { matchTestName, type Relaunch } from '../test-scope/relaunch.ts'

export const LAUNCH_VARIABLE = 'INFERENCE_BUDGET_LAUNCH'

/** What only the main process knows, and the plugin hands to the workers. */
export interface Launch {
  root: string
  configFile?: string
  mode?: string
  /** The names of the variables that were set before the configuration ran. */
  variables?: string[]
}

/** The first set-up file takes it, before the project's own can load a `.env`, which may be another on the base. */
export const firstEnvironment = (): NodeJS.ProcessEnv => shared('first-environment', () => ({ ...process.env }))

/** `config` is the worker's. */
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
    // It slows the code that it counts, so both sides have it or neither does.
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
