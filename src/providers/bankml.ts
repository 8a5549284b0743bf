import { asAmount, asList, asObject, asText, canonical, type JsonObject } from '../support/json.ts'
import { type Answer, emptyAnswer } from './answer.ts'
import { chatDialect } from './dialects/chat.ts'
import { idsOf, listed } from './llamacpp.ts'
import { ollamaServer } from './ollama.ts'
import { type Probe, type Provider, REPEATABLE } from './provider.ts'

/** One record of /bankml/metrics, in common terms. */
export const answerOfRecord = (record: JsonObject): Answer => ({
  ...emptyAnswer(),
  done: true,
  model: asText(record.model),
  finishReason: asText(record.finish),
  promptTokens: asAmount(record.prompt_tokens),
  cachedTokens: asAmount(record.cached_tokens),
  outputTokens: asAmount(record.completion_tokens),
  promptEvalMs: asAmount(record.prompt_ms),
  evalMs: asAmount(record.eval_ms),
})

/** Records have no id. Ours is the only new one with our counts and, to its one decimal, our generation time. */
async function energyReader(probe: Probe): Promise<(answer: Answer) => Promise<number | null>> {
  const records = async () => asList((await probe('/bankml/metrics')).json.records).map(asObject)
  // `at` is too coarse to order calls that end within one second, so whole records are remembered instead.
  let seen = new Set((await records()).map(canonical))
  return async (answer) => {
    const current = await records()
    const matches = current.filter((record) => {
      const theirs = answerOfRecord(record)
      return (
        !seen.has(canonical(record)) &&
        theirs.promptTokens === answer.promptTokens &&
        theirs.outputTokens === answer.outputTokens &&
        Math.abs((theirs.evalMs ?? Number.NaN) - (answer.evalMs ?? Number.NaN)) <= 0.0501
      )
    })
    // Another stream's record stays unseen until its own call asks for it.
    seen = new Set(current.filter((record) => seen.has(canonical(record)) || matches.includes(record)).map(canonical))
    return matches.length === 1 ? asAmount(matches[0]?.energy_j) : null
  }
}

export const bankml: Provider = {
  label: 'bankML',
  defaultUrl: 'http://127.0.0.1:18093',
  startHint: 'Start it with `bankml serve --native`, or give its address in `url`.',
  defaults: REPEATABLE,
  lacks: [],
  async connect(probe, { model }) {
    const version = await probe('/api/version')
    if (version.ok) return { ...(await ollamaServer(probe, model, version.json)), energyOf: await energyReader(probe) }
    // Proxy mode. /props is left alone, because asking for it loads the model.
    return {
      dialect: chatDialect,
      models: async () => idsOf(listed((await probe('/v1/models')).json)),
      identity: async () => ({}),
    }
  },
}
