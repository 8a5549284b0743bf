// A revision comparison. The same test is started in a second process on the base revision's source, and that process
// performs the base's runs.

import { inputWorkload } from '../../app/function-series.ts'
import type { SeriesPlan } from '../../engine/series.ts'
import type { Session } from '../../engine/session.ts'
import { listInputs, makePlan } from '../../request/plan.ts'
import { type Comparison, describeRevision } from '../../result/comparison.ts'
import {
  adaptToBase,
  blameAddedImport,
  findAddedImport,
  listImportedOptions,
  readTestSource,
} from '../../revision/additions.ts'
import { BaseProcess, isBaseFailure } from '../../revision/base-process.ts'
import { type Checkout, checkOut } from '../../revision/checkout.ts'
import { RevisionDriver } from '../../revision/driver.ts'
import { describeInputs } from '../../revision/methods.ts'
import type { RevisionSettings } from '../../revision/options.ts'
import { openProject } from '../../revision/project.ts'
import { type SidePlan, serveBase } from '../../revision/serve.ts'
import { checkOwnCode, startBase } from '../../revision/start-base.ts'
import { StepBook } from '../../steps/step-book.ts'
import { fail } from '../../support/errors.ts'
import { shared } from '../../support/shared.ts'
import { plain } from '../../support/text.ts'
import { type BaseRole, readBaseRole } from '../../test-scope/base-role.ts'
import { describeRelaunch } from '../../test-scope/bridge.ts'
import type { CompareSettings } from './options.ts'
import { sideLane, takePairs, withoutPairs } from './pairs.ts'
import { changedOptions, planHead } from './sides.ts'

/** Time allowed for the base's test runner to start on a busy machine. */
const START_MS = 30_000

interface Race {
  session: Session
  settings: CompareSettings
  head: SidePlan
  revision: NonNullable<Comparison['revision']>
}

const notRaced = ({ settings, head, revision }: Race, why: string): Comparison => ({
  ...withoutPairs(settings, head, { changed: [], snapshot: null, revision }, 'inconclusive'),
  notices: [{ code: 'not-raced', message: plain(`Nothing was raced against ${revision.ref}: ${why}.`) }],
})

/**
 * Returns a check of whether switching sides disturbs the prompt cache: a side could hit on the other's prompt, or find
 * its own evicted.
 */
function guardCache(inputs: number, [base, head]: [SeriesPlan, SeriesPlan]): (() => boolean) | undefined {
  if (head.options.promptCache !== 'allow') return undefined
  return () => {
    const [before, after] = [base, head].map(({ driver }) => driver.setup().promptHash)
    return inputs > 1 || before === null || before !== after
  }
}

async function runRace(race: Race, baseProcess: BaseProcess, checkout: Checkout): Promise<Comparison> {
  const { session, settings, head, revision } = race
  const { maxPairs } = settings
  const checkCode = () => checkOwnCode(baseProcess, checkout)
  await checkCode()
  const { request, inputs } = await baseProcess.ask('describe', null)
  const book = new StepBook()
  const ours = await sideLane(session, head, book, maxPairs)
  const pairWith = (base: SeriesPlan, changed: string[], inputCount: number) => {
    const switchEvicts = guardCache(inputCount, [base, ours])
    const contrast = { changed, snapshot: null, revision }
    return takePairs(session, settings, { ...contrast, base, head: ours, switchEvicts, stopEarly: true })
  }
  if (!head.fn) {
    const plan = makePlan(request, 'compare(), on the base')
    const inputCount = head.plan.workload ? Infinity : listInputs(head.plan).length
    return pairWith(await sideLane(session, { plan }, book, maxPairs), changedOptions(plan, head.plan), inputCount)
  }

  const headInputs = describeInputs(head.plan.inputs)
  if (inputs?.count !== headInputs?.count)
    return notRaced(
      race,
      `its "inputs" are ${inputs?.count ?? 0}, and today's ${headInputs?.count ?? 0}, so a pair cannot share one. Write them in the test file`,
    )
  const driver = new RevisionDriver(session, baseProcess, book.newSide(), checkCode)
  const base = { driver, workload: inputWorkload(head.plan, maxPairs), options: head.plan }
  return pairWith(base, inputs?.hash === headInputs?.hash ? [] : ['inputs'], headInputs?.count ?? 1)
}

/**
 * Identifies this comparison within its test. If the base's configuration lacks our set-up file, there is no test name,
 * so comparisons are counted instead.
 */
function identify({ scope }: Session): Pick<BaseRole, 'race' | 'nth'> {
  if (scope) return { race: scope.nextName('race', null), nth: scope.count('races') }
  return { race: '', nth: ++shared('races', () => ({ count: 0 })).count }
}

function isWanted(role: BaseRole, { scope }: Session, { race, nth }: Pick<BaseRole, 'race' | 'nth'>): boolean {
  return scope ? scope.identity.file === role.file && race === role.race : nth === role.nth
}

export async function race(
  session: Session,
  settings: CompareSettings,
  base: RevisionSettings,
  isReplay: boolean,
): Promise<Comparison> {
  const { ref } = base
  const { scope } = session
  const head = planHead(settings)
  const race: Race = { session, settings, head, revision: { ref, commit: null } }
  const which = identify(session)
  const role = readBaseRole()
  if (role && isWanted(role, session, which)) return serveBase(session, role.socket, head)
  if (role) return withoutPairs(settings, head, { changed: [], snapshot: null }, 'unchanged')
  if (isReplay) return notRaced(race, 'this is a replay, and a race is not recorded. Run it live')

  const relaunch = scope && describeRelaunch(scope)
  if (!scope?.identity.file || !relaunch)
    return fail(
      `compare(): a race against a revision starts this test again, so it needs the inferenceBudget() plugin in Vitest, or 'inference-budget/jest' in Jest's setupFilesAfterEnv.`,
    )
  const silenceMs = base.timeoutMs ?? START_MS + 2 * scope.elapsedMs
  const project = await openProject(scope.identity.file, ref)
  const { commit, testFile } = project
  race.revision.commit = commit
  const lacking = (added: string) => notRaced(race, `the test imports ${added}, which this change adds`)
  const source = await readTestSource(project, scope.identity.test)
  const added = findAddedImport(source)
  if (added) return lacking(added)

  const checkout = await checkOut(session, project, base)
  const baseProcess = new BaseProcess(`the base (${describeRevision(race.revision)})`, silenceMs)
  try {
    const imported = listImportedOptions(source, settings)
    const testSource = adaptToBase(project, checkout.trees, source)
    await startBase(session, baseProcess, checkout, { relaunch, testFile, testSource, ...which, imported })
    return await runRace(race, baseProcess, checkout)
  } catch (error) {
    const blamed = isBaseFailure(error) && blameAddedImport(project, checkout.trees, error.evidence)
    if (blamed) return lacking(blamed)
    throw error
  }
}
