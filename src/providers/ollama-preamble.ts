// Ollama keeps the start of a chat template in its cache, counts those tokens as evaluated, and has no switch for it.

import { asAmount, asObject, asText, type JsonObject } from '../support/json.ts'
import type { Preamble, Probe } from './provider.ts'

const LONG_BYTES = 40

/** `shown` is the answer to /api/show. */
export function ollamaPreamble(probe: Probe, shown: JsonObject): Preamble | undefined {
  const template = asText(shown.template)
  if (!template) return undefined
  const ownText = template.replace(/\{\{.*?\}\}|<[^<>\s]*>|\s/gs, '')
  // With the call's other options, so that the model is not loaded again.
  const briefly = ({ options }: JsonObject) => ({ stream: false, options: { ...asObject(options), num_predict: 1 } })
  return {
    isLong: ownText.length > LONG_BYTES || /^RENDERER /m.test(asText(shown.modelfile) ?? ''),
    async render({ path, body }, prefix) {
      const { json } = await probe(path, { ...body, ...briefly(body), _debug_render_only: true })
      const rendered = asText(asObject(json._debug_info).rendered_template) ?? ''
      const at = rendered.indexOf(prefix.trim())
      return at < 0 ? null : rendered.slice(0, at)
    },
    async prime({ body }, prompt) {
      const { model, keep_alive } = body
      const { json } = await probe('/api/generate', { model, keep_alive, prompt, raw: true, ...briefly(body) })
      return asAmount(json.prompt_eval_count)
    },
  }
}
