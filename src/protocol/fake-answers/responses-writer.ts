import type { JsonObject } from '../../support/json.ts'
import type { Dialect } from '../dialect.ts'
import { type Block, enclose, listBlocks, makeId, typedEvent, unixTime, wasCut } from './script.ts'

/** Writes one output item, and the events to send with each of its pieces. */
function writeItem({ text, pieces, reasoning, tool }: Block, output_index: number, status: string, answerId: string) {
  const id = `${tool ? 'fc' : reasoning ? 'rs' : 'msg'}_${answerId}${output_index}`
  const event = (type: string, frame: JsonObject) => typedEvent(`response.${type}`, { output_index, ...frame })
  const itemOf = (item: JsonObject, empty: JsonObject, [opening, closing]: string[], deltas: string[]) => ({
    item,
    chunks: enclose(
      event('output_item.added', { item: { ...item, ...empty, status: 'in_progress' } }) + opening,
      deltas,
      closing + event('output_item.done', { item }),
    ),
  })
  if (tool) {
    return itemOf(
      { id, type: 'function_call', status, call_id: tool.id, name: tool.name, arguments: text },
      { arguments: '' },
      ['', event('function_call_arguments.done', { item_id: id, name: tool.name, arguments: text })],
      pieces.map((delta) => event('function_call_arguments.delta', { item_id: id, delta })),
    )
  }
  const place = { item_id: id, content_index: 0 }
  const part = reasoning ? { type: 'reasoning_text', text } : { type: 'output_text', text, annotations: [] }
  const kind = reasoning ? { type: 'reasoning', summary: [] } : { type: 'message', role: 'assistant' }
  return itemOf(
    { id, ...kind, status, content: [part] },
    { content: [] },
    [
      event('content_part.added', { ...place, part: { ...part, text: '' } }),
      event(`${part.type}.done`, { ...place, text }) + event('content_part.done', { ...place, part }),
    ],
    pieces.map((delta) => event(`${part.type}.delta`, { ...place, delta })),
  )
}

export const writeResponse: Dialect['write'] = (script, asking) => {
  const { promptTokens, cachedTokens, cacheWriteTokens, outputTokens, reasoningTokens } = script
  const status = wasCut(script) ? 'incomplete' : 'completed'
  const id = makeId('', asking)
  // LangChain parses an answer only if the format that it asked for comes back.
  const head = {
    id: `resp_${id}`,
    object: 'response',
    created_at: unixTime(asking),
    model: asking.model,
    text: asking.body.text,
  }
  const items = listBlocks(script).map((block, index) => writeItem(block, index, status, id))
  const whole = {
    ...head,
    status,
    incomplete_details: wasCut(script) ? { reason: 'max_output_tokens' } : null,
    output: items.map(({ item }) => item),
    usage: {
      input_tokens: promptTokens,
      input_tokens_details: { cached_tokens: cachedTokens ?? 0, cache_write_tokens: cacheWriteTokens ?? 0 },
      output_tokens: outputTokens,
      output_tokens_details: { reasoning_tokens: reasoningTokens ?? 0 },
      total_tokens: (promptTokens ?? 0) + (outputTokens ?? 0),
    },
  }
  let sequence = 0
  const numbered = (events: string) => events.replace(/\}(?=\n\n)/g, () => `,"sequence_number":${sequence++}}`)
  return {
    opening: numbered(typedEvent('response.created', { response: { ...head, status: 'in_progress', output: [] } })),
    chunks: items.flatMap(({ chunks }) => chunks.map(numbered)),
    closing: numbered(typedEvent(`response.${status}`, { response: whole })),
    whole,
  }
}
