// Reads a row of a gateway's or an app's request log, which has token counts and the times that its writer measured.

import { type Answer, emptyAnswer } from '../protocol/answer.ts'
import type { Failure } from '../protocol/exchange.ts'
import { fail } from '../support/errors.ts'
import { asAmount, asText, type JsonObject } from '../support/json.ts'
import { roundMs } from '../support/round-ms.ts'
import { quote } from '../support/text.ts'
import { describeValue } from '../support/validate.ts'

export interface LoggedTimes {
  ttftMs: number | null
  latencyMs: number | null
}

const TTFT_NAMES = 'ttft|timetofirsttoken|firsttoken'
const LATENCY_NAMES = 'latency|totallatency|duration|requestduration|responsetime|elapsed'

/** Reads the field that has one of these names followed by a unit, in any case and with any separators. */
function readTime(row: JsonObject, names: string, where: string): number | null {
  const pattern = new RegExp(`^(?:${names})(ms|s|sec|seconds)?$`, 'i')
  const fields = Object.entries(row).flatMap(([name, value]) => {
    const match = value === null ? null : pattern.exec(name.replace(/[\s_-]/g, ''))
    return match ? { name, value, unit: match[1]?.toLowerCase() } : []
  })
  const field = fields.find(({ unit }) => unit) ?? fields[0]
  if (!field) return null
  const { name, value, unit } = field
  if (!unit) fail(`${where}: ${quote(name)} has no unit. Rename it to ${quote(`${name}_ms`)} or ${quote(`${name}_s`)}.`)
  const amount =
    asAmount(value) ?? fail(`${where}: ${quote(name)} must be a number of at least 0, not ${describeValue(value)}.`)
  return unit === 'ms' ? amount : roundMs(amount * 1000)
}

export function readLogRow(
  row: JsonObject,
  where: string,
): { answer: Answer; times: LoggedTimes } | { failure: Failure } {
  const status = Number(row.status_code ?? row.status)
  if (status >= 400) return { failure: { kind: 'http', status, message: `The log has HTTP ${status} for this call.` } }
  if (row.success === false || /^(error|fail|timeout)/i.test(asText(row.status) ?? ''))
    return { failure: { kind: 'stream', message: 'The log marks this call as failed.' } }
  const answer = {
    ...emptyAnswer(),
    done: true,
    model: asText(row.model),
    finishReason: asText(row.finish_reason),
    promptTokens: asAmount(row.prompt_tokens),
    cachedTokens: asAmount(row.cached_tokens),
    outputTokens: asAmount(row.completion_tokens),
  }
  return { answer, times: { ttftMs: readTime(row, TTFT_NAMES, where), latencyMs: readTime(row, LATENCY_NAMES, where) } }
}
