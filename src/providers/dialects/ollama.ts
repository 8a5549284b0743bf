import { asAmount, asList, asObject, asText } from '../../support/json.ts'
import { addOutput, learn } from '../answer.ts'
import { type Dialect, inMs, turnsWithSystem } from './dialect.ts'

const fromNs = (value: unknown) => inMs(asAmount(value), 1e-6)

/** Ollama's /api/generate and /api/chat, which bankML speaks too. */
export const ollamaDialect: Dialect = {
  name: 'ollama',
  label: "Ollama's stream of JSON lines",
  framing: 'ndjson',
  route: /\/api\/(generate|chat)$/,

  request(ask) {
    const { model, system, input, temperature, seed } = ask
    const options = { num_predict: ask.maxTokens, num_ctx: ask.contextLength, temperature, seed }
    return typeof input === 'string'
      ? { route: '/api/generate', body: { model, system, prompt: input, stream: true, options } }
      : { route: '/api/chat', body: { model, messages: turnsWithSystem(ask), stream: true, options } }
  },

  read(frame, atMs, answer) {
    if (typeof frame.done !== 'boolean') return false
    const message = asObject(frame.message)
    const toolCalls = asList(message.tool_calls).length > 0 ? JSON.stringify(message.tool_calls) : null
    const text = asText(frame.response) ?? asText(message.content) ?? toolCalls
    addOutput(answer, atMs, text, asText(frame.thinking) ?? asText(message.thinking))
    if (!frame.done) return true
    learn(answer, {
      done: true,
      finishReason: asText(frame.done_reason),
      model: asText(frame.model),
      digest: asText(asObject(frame.bankml_receipt).model_sha256),
      promptTokens: asAmount(frame.prompt_eval_count),
      cachedTokens: asAmount(frame.prompt_eval_cached_count) ?? asAmount(frame.bankml_cache_n),
      outputTokens: asAmount(frame.eval_count),
      loadMs: fromNs(frame.load_duration),
      promptEvalMs: fromNs(frame.prompt_eval_duration),
      evalMs: fromNs(frame.eval_duration),
      serverTotalMs: fromNs(frame.total_duration),
    })
    return true
  },
}
