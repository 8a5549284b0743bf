import type { TestProject, Vitest } from 'vitest/node'
import { isCi } from '../support/ci.ts'
import { distFile } from '../support/dist-file.ts'
import { env } from '../support/env.ts'
import { shared } from '../support/shared.ts'
import { LAUNCH_VARIABLE, type Launch } from './relaunch.ts'
import type InferenceBudgetReporter from './reporter.ts'

const builtFile = (name: string) => distFile(name).replaceAll('\\', '/')

/** The variables that were set before the user's configuration ran. Its imports, including this file, load first. */
const variables = Object.keys(process.env)

/** Adds our set-up files. The tap goes first, so that it is installed before a user's set-up file creates a client. */
export function configureProject({ config, vite, vitest }: TestProject): void {
  const [tap, setup] = [builtFile('vitest-tap.mjs'), builtFile('vitest.mjs')]
  // Without `?inline`, Node would load an installed file once for each worker, and --no-isolate would skip later files.
  const ours = [tap, setup, `${setup}?inline`]
  config.setupFiles = [tap, ...config.setupFiles.filter((file) => !ours.includes(file)), `${setup}?inline`]
  const progress = env('INFERENCE_BUDGET_PROGRESS') ?? (process.stderr.isTTY && !isCi() ? 'bar' : 'lines')
  const { root, configFile, mode } = vitest.vite.config
  const launch: Launch = { root, configFile, mode, variables }
  config.env = { INFERENCE_BUDGET_PROGRESS: progress, [LAUNCH_VARIABLE]: JSON.stringify(launch), ...config.env }
  // Under jsdom, Vite serves only the files that it is allowed to, and a linked package lies outside the project.
  const { allow } = vite.config.server.fs
  if (!allow.includes(builtFile(''))) allow.push(builtFile(''))
}

const isOurs = (reporter: object) =>
  'isInferenceBudgetReporter' in reporter ||
  (Array.isArray(reporter) && String(reporter[0]).endsWith('inference-budget/vitest/reporter'))

/** Adds the reporter unless the user has already listed it. Returns whether it was added. */
export function addReporter({ config }: Vitest, reporter: InferenceBudgetReporter): boolean {
  if (config.reporters.some(isOurs)) return false
  config.reporters.push(reporter)
  return true
}

/** Passes a callback from the root config's plugin to the global set-up file, which is loaded separately. */
export const rootPlugin = () => shared('vitest-root', () => ({}) as { configure?(vitest: Vitest): void })
