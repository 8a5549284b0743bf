import { isNameOf } from '../../protocol/model-name.ts'
import { median } from '../../stats/summary.ts'
import { count, quote } from '../../support/text.ts'
import { runsInStats } from '../build/run-result.ts'
import type { Call } from '../call.ts'
import { formatMs, formatShare } from '../format.ts'
import type { Run } from '../run.ts'
import type { Setup } from '../setup.ts'
import { answeredMs } from '../timeline.ts'
import type { RunResult } from '../types.ts'
import { NOTICE_CODES, type Notice, type NoticeCode } from './codes.ts'

/** A user does not notice less app time than this, whatever fraction of the run it is. */
const NOTABLE_APP_MS = 20

const MOST_ROUTES = 5

export function listRoutes(routes: readonly string[]): string {
  const distinct = [...new Set(routes)]
  const more = distinct.length - MOST_ROUTES
  return distinct.slice(0, MOST_ROUTES).join(', ') + (more > 0 ? ` and ${more} more` : '')
}

function appTime(runs: RunResult[]): string | undefined {
  const timed = runsInStats({ runs }).filter(({ appMs }) => appMs !== null)
  const share = median(timed.map(({ appMs, runMs }) => (appMs ?? 0) / (runMs || 1))) ?? 0
  const appMs = median(timed.map((run) => run.appMs)) ?? 0
  if (share <= 0.5 || appMs < NOTABLE_APP_MS) return undefined
  return `${formatShare(share, -1)} of a run (${formatMs(appMs)}) lies outside its model calls, where budgets on calls do not see it. Budget runMs or firstByteMs too.`
}

/** On Azure, the name in a request is a deployment's, and so always an alias. */
const NAMES_DEPLOYMENTS = /\/deployments\/|\.azure\./

export function noticeOtherModel({ model, mixed, url, aliases = [] }: Setup, calls: readonly Call[]): Notice[] {
  const others = calls.flatMap(({ place, servedModel: served }) => {
    const asked = place?.model ?? (mixed.includes('model') ? null : model)
    if (!served || !asked || aliases.includes(served) || isNameOf(asked, served)) return []
    return `${quote(served)} answered for ${quote(asked)}`
  })
  if (others.length === 0 || NAMES_DEPLOYMENTS.test(url ?? '')) return []
  const message = `${listRoutes(others)}, in ${others.length} of ${count(calls.length, 'call')}. Unless that is an alias, the numbers are another model's: check the name, and any fallback in a gateway.`
  return [{ code: 'other-model', message }]
}

export function findNotices(runs: readonly Run[], results: RunResult[]): Notice[] {
  const outside = runs.flatMap(({ app }) => app?.outside ?? [])
  const calling = results.filter(({ timeline, unseen }) => timeline.length + unseen.length > 0).length
  const messages: Partial<Record<NoticeCode, string | false>> = {
    'app-time': appTime(results),
    'unread-stream':
      runs.some(({ app }) => app?.unread) &&
      "The function returned a stream that was not read, so the run's times are unknown. Pass consume: true to have it read.",
    'unawaited-calls':
      results.some(
        ({ runMs, timeline }) =>
          runMs !== null && timeline.length > 0 && timeline.every((call) => !call.error && answeredMs(call) > runMs),
      ) &&
      "The function returned before any of its model calls had answered, so they are not in the run's time. Is an `await` missing?",
    'idle-runs':
      calling < results.length &&
      `Only ${calling} of the ${count(results.length, 'run')} called a model. Budgets on calls see only those, and budgets on runs count the others too. If the app caches its answers, vary the inputs or clear the cache.`,
    'outside-calls':
      outside.length > 0 &&
      `Meanwhile, this process made model calls that the function did not cause, to ${listRoutes(outside)}. If they are the app's, as through a queue, pass scope: 'process'.`,
  }
  return NOTICE_CODES.flatMap((code) => (messages[code] ? { code, message: messages[code] } : []))
}
