import { type Answer, emptyAnswer, errorText } from '../protocol/answer.ts'
import { readBankmlRecord } from '../protocol/bankml-record.ts'
import { ollamaDialect } from '../protocol/dialects/ollama.ts'
import type { Failure } from '../protocol/exchange.ts'
import { type Metrics, measureCall } from '../result/metrics/metrics.ts'
import { fail } from '../support/errors.ts'
import { asAmount, asList, isObject, type JsonObject } from '../support/json.ts'
import { clip } from '../support/text.ts'
import { describeValue } from '../support/validate.ts'
import type { Located } from './files/json-values.ts'
import { type LoggedTimes, readLogRow } from './gateway-log.ts'

/** A call that was made outside this package, with the figures that its server reported. */
type ImportedCall =
  | {
      answer: Answer
      final?: JsonObject
      energyJ?: number | null
      bankml?: boolean
      times?: LoggedTimes
      failure?: undefined
    }
  | { answer?: undefined; failure: Failure }

const NUMBER_FIELDS = /^(prompt_eval|eval|load|total)_(count|duration|cached_count)$/

/** A log has token counts too, but none of these. */
const BANKML_FIELDS = ['prompt_ms', 'eval_ms', 'eval_tps', 'energy_j']

const CUT_SHORT: ImportedCall = {
  failure: { kind: 'stream', message: 'The saved stream ends before its final object.' },
}

/** Reads one of Ollama's final objects. `where` names it in error messages. */
export function readFinal(final: unknown, where: string): Answer {
  const expected = "Ollama's final object (the one with done: true, eval_count and eval_duration)"
  if (!isObject(final)) return fail(`${where} is ${describeValue(final)}, not ${expected}.`)
  if (final.done === false || !Object.keys(final).some((field) => NUMBER_FIELDS.test(field)))
    fail(`${where} is not ${expected}.`)
  for (const [field, value] of Object.entries(final)) {
    if (NUMBER_FIELDS.test(field) && value !== null && asAmount(value) === null) {
      fail(`${where}: ${field} must be a number of at least 0, as Ollama sends it, not ${describeValue(value)}.`)
    }
  }
  const answer = emptyAnswer()
  ollamaDialect.read({ ...final, done: true }, 0, answer)
  return answer
}

export function importedMetrics(answer: Answer, energyJ: number | null = null, times?: LoggedTimes): Metrics {
  const metrics = measureCall({ answer, clock: null, cacheAllowed: false, maxTokens: null, readings: { energyJ } })
  return times ? { ...metrics, ...times, clientTtftMs: times.ttftMs, wallMs: times.latencyMs } : metrics
}

/** Extracts the calls from Ollama's final objects, saved streams, request logs and responses of /bankml/metrics. */
export function importCalls(values: readonly Located[], source: string): ImportedCall[] {
  const calls: ImportedCall[] = []
  let midStream = false
  for (const { value, where } of values) {
    const object = isObject(value) ? value : {}
    const wasMidStream: boolean = midStream
    midStream = object.done === false
    const error = errorText(object.error)
    if (midStream) continue
    if (error) calls.push({ failure: { kind: 'stream', message: clip(error, 400) } })
    else if (Array.isArray(object.records))
      calls.push(...asList(object.records).map((record) => importRecord(record, where)))
    else if ('completion_tokens' in object)
      calls.push(
        BANKML_FIELDS.some((field) => field in object) ? importRecord(object, where) : readLogRow(object, where),
      )
    // A response that only reports a model load or unload is not a call.
    else if (object.done_reason === 'load' || object.done_reason === 'unload') midStream = wasMidStream
    else
      calls.push({
        answer: readFinal(value, where),
        final: object,
        bankml: 'bankml_receipt' in object,
      })
  }
  if (midStream) calls.push(CUT_SHORT)
  if (!calls.some(({ answer }) => answer)) {
    fail(
      `${source} holds no finished call. Save Ollama's final objects (done: true), a gateway's log, or the answer of /bankml/metrics.`,
    )
  }
  return calls
}

function importRecord(record: unknown, where: string): ImportedCall {
  if (!isObject(record) || !('completion_tokens' in record))
    return fail(`${where} holds a record that is not one of /bankml/metrics.`)
  return { answer: readBankmlRecord(record), energyJ: asAmount(record.energy_j), bankml: true }
}
