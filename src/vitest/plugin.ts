import type {} from 'vitest'
import type { Plugin } from 'vitest/config'
import type { Vitest } from 'vitest/node'
import type { InferenceBudgetMatchers } from '../matchers/index.ts'
import type { ReporterOptions } from '../report/reporting.ts'
import { distFile } from '../support/dist-file.ts'
import { asList } from '../support/json.ts'
import { addReporter, configureProject, rootPlugin } from './configure.ts'
import InferenceBudgetReporter from './reporter.ts'

declare module 'vitest' {
  interface Matchers extends InferenceBudgetMatchers {}
}

export type { ReporterOptions }

/** `--merge-reports` skips global set-up files, so in that mode an empty project adds the reporter. */
const isMerging = () => process.argv.some((argument) => /^--merge-?reports/i.test(argument))

/**
 * The Vitest plugin. It adds the matchers, the reporter and the hook that observes `fetch`. Your own set-up files and
 * reporters are kept.
 * @example
 * // vitest.config.ts
 * export default defineConfig({ plugins: [inferenceBudget({ html: 'reports/inference.html' })] })
 */
export function inferenceBudget(options: ReporterOptions = {}): Plugin {
  const reporter = new InferenceBudgetReporter(options)
  const forProject: Plugin = {
    name: 'inference-budget',
    // The configuration is final here, so `--reporter` on the command line does not replace ours.
    configureVitest({ vitest, project }) {
      configureProject(project)
      addReporter(vitest, reporter)
    },
  }

  function configureRoot(vitest: Vitest): void {
    // The package does not run in a browser.
    for (const project of vitest.projects) if (!project.config.browser.enabled) configureProject(project)
    if (!addReporter(vitest, reporter)) return
    // Vitest has made its reporters already, and has no public way to add one.
    asList(Reflect.get(vitest, 'reporters')).push(reporter)
    reporter.onInit(vitest)
  }

  return {
    ...forProject,
    config({ test }) {
      if (!test?.projects) return undefined
      if (isMerging())
        return { test: { projects: [{ plugins: [forProject], test: { name: 'inference-budget', include: [] } }] } }
      rootPlugin().configure = configureRoot
      return { test: { globalSetup: [distFile('vitest-projects.mjs')] } }
    },
  }
}
