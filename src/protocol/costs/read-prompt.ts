// Reads a request in any dialect into the blocks of its prompt, in the order in which a prompt cache matches them.

import { asList, asObject, asText, isObject, type JsonObject, shortHash } from '../../support/json.ts'
import { clip } from '../../support/text.ts'
import type { Dialect } from '../dialect.ts'
import { readAnswerConstraints } from '../fake-answers/answer-constraints.ts'
import { separateSystemPrompt } from '../prompt/prompt-text.ts'
import { type CacheRules, findCacheRules } from './cache-rules.ts'
import { estimateAttachmentTokens, estimateImageTokens, estimateTextTokens } from './estimate-tokens.ts'
import { type ContentPart, listParts, listTools, MARKER_FIELDS, ollamaImage, readDetail } from './request-content.ts'
import { readPrefixSettings } from './settings.ts'

export interface PromptBlock {
  part: 'tools' | 'schema' | 'system' | 'messages' | 'setting'
  /** Names the block in a report, without any of the prompt's text: `tool look_up`, `message 3`. */
  label: string
  /** What must be equal for a cache hit. An attachment has a hash here. */
  text: string
  /** An estimate. A setting has none. */
  tokens: number
  isMedia?: boolean
  /** Set when a cache breakpoint ends this block: the lifetime of its cache entry. */
  ttl?: string
}

/** What the cache simulation needs of a prompt once its text is gone. */
export interface PromptLayout {
  tokens: number
  breakpoints: { atTokens: number; ttl: string }[]
  rules: CacheRules
}

export interface ReadPrompt extends PromptLayout {
  model: string | null
  blocks: PromptBlock[]
}

const MAX_BREAKPOINTS = 4

/** The role is part of a block's text, where it also stands in for the chat template's tokens. */
export const withRole = (role: string, text: string): string => `<|${role === 'model' ? 'assistant' : role}|>\n${text}`

class BlockReader {
  #rules: CacheRules
  #body: JsonObject

  constructor(rules: CacheRules, body: JsonObject) {
    this.#rules = rules
    this.#body = body
  }

  /** The lifetime of the cache marker on any of these objects. */
  readTtl(holders: JsonObject[]): string | undefined {
    const { marker } = this.#rules
    const found = marker && holders.map((holder) => holder[marker.field]).find(isObject)
    return found && (asText(found.ttl ?? asObject(this.#body.prompt_cache_options).ttl) ?? marker.ttl)
  }

  #media({ text, media = 'document', detail }: ContentPart) {
    const config = asObject(this.#body.generationConfig ?? this.#body.generation_config)
    const level = detail ?? readDetail(config.mediaResolution ?? config.media_resolution)
    const tokens =
      media === 'image' ? estimateImageTokens(text, level, this.#rules.family) : estimateAttachmentTokens(text, media)
    return { text: shortHash([text, level]), tokens, isMedia: true }
  }

  blocks(part: PromptBlock['part'], label: string, parts: ContentPart[], role?: string): PromptBlock[] {
    return parts.map((content, i) => {
      const text = role && i === 0 && !content.media ? withRole(role, content.text) : content.text
      const sized = content.media ? this.#media(content) : { text, tokens: estimateTextTokens(text) }
      return { part, label, ...sized, ttl: this.readTtl(content.holders) }
    })
  }

  tools(tools: unknown): PromptBlock[] {
    return listTools(tools).flatMap((tool) => {
      const { name = tool.type ?? Object.keys(tool)[0] } = asObject(tool.function ?? tool.custom ?? tool)
      const text = JSON.stringify(
        Object.fromEntries(Object.entries(tool).filter(([key]) => !MARKER_FIELDS.includes(key))),
      )
      return this.blocks('tools', `tool ${clip(String(name), 64)}`, [{ text, holders: [tool] }])
    })
  }

  /** A stored prompt's own text is not in the request, so only its id and variables count. */
  system(system: unknown[]): PromptBlock[] {
    const { version, variables } = asObject(this.#body.prompt)
    return this.blocks('system', 'the system prompt', listParts([system, version]), 'system').concat(
      this.blocks('system', "the stored prompt's variables", listParts(Object.values(asObject(variables)))),
    )
  }

  /** Embedding and rerank inputs have no roles, so that batching them changes no total. */
  messages(messages: unknown[], hasRoles: boolean): PromptBlock[] {
    const { images, suffix, context } = this.#body
    const all = typeof messages[0] === 'number' ? [messages] : messages
    const blocks = [...asList([context]), ...all].filter((message) => message !== undefined && message !== null)
    const own = blocks.flatMap((message, i): PromptBlock[] => {
      const label = `message ${i + 1}`
      // An array of numbers is a text that is already tokenized.
      if (Array.isArray(message)) return [{ part: 'messages', label, text: message.join(), tokens: message.length }]
      const role = asText(asObject(message).role) ?? asText(asObject(message).type) ?? 'user'
      return this.blocks('messages', label, listParts(message), hasRoles ? role : undefined)
    })
    return own.concat(this.blocks('messages', 'message 1', [...asList(images).map(ollamaImage), ...listParts(suffix)]))
  }

  /** Anthropic's top-level marker goes on the last block. OpenAI always adds one, unless the request opts out. */
  markLast(messages: PromptBlock[]): void {
    const { family, marker } = this.#rules
    const isImplicit = family === 'openai' && asObject(this.#body.prompt_cache_options).mode !== 'explicit'
    const last =
      family === 'openai' ? messages.findLast(({ text }) => !text.startsWith('<|assistant|>')) : messages.at(-1)
    if (last && marker) last.ttl ??= this.readTtl([isImplicit ? { [marker.field]: {} } : this.#body])
  }
}

function listBreakpoints(blocks: PromptBlock[]): PromptLayout['breakpoints'] {
  for (const block of blocks.filter(({ ttl }) => ttl).slice(0, -MAX_BREAKPOINTS)) block.ttl = undefined
  let atTokens = 0
  return blocks.flatMap(({ tokens, ttl }) => {
    atTokens += tokens
    return ttl ? { atTokens, ttl } : []
  })
}

export function readPrompt(dialect: Dialect, model: string | null, body: JsonObject): ReadPrompt {
  const modelRules = findCacheRules(dialect, model)
  const rules: CacheRules = body.cache_prompt === false ? { ...modelRules, mode: 'none' } : modelRules
  const reader = new BlockReader(rules, body)
  const prompt = dialect.prompt(body)
  const separated = separateSystemPrompt(prompt)
  const messages = reader.messages(separated.messages, dialect.kind === 'generation')
  reader.markLast(messages)
  const { schema } = readAnswerConstraints(body)
  const schemaBlocks = reader.blocks('schema', 'the output schema', listParts(JSON.stringify(schema)))

  const values: JsonObject = {
    ...readPrefixSettings(model, body),
    'the use of images': messages.some(({ isMedia }) => isMedia),
  }
  const settings = (names: string[] = []) =>
    names.map((label): PromptBlock => ({ part: 'setting', label, text: String(values[label]), tokens: 0 }))
  // A local server turns the schema into a grammar, so changing it does not lose the cached prompt.
  const isSchemaLast = rules.family === 'local'
  const blocks = [
    settings(rules.prefixSettings.tools),
    reader.tools(prompt[2] ?? body.functions),
    isSchemaLast ? [] : schemaBlocks,
    settings(rules.prefixSettings.system),
    reader.system(separated.system),
    settings(rules.prefixSettings.messages),
    messages,
    isSchemaLast ? schemaBlocks : [],
  ].flat()
  const tokens = blocks.reduce((total, block) => total + block.tokens, 0)
  return { model, blocks, tokens, breakpoints: listBreakpoints(blocks), rules }
}

export const toLayout = ({ tokens, breakpoints, rules }: PromptLayout): PromptLayout => ({ tokens, breakpoints, rules })

export const sumTokens = ({ blocks }: ReadPrompt, ...parts: PromptBlock['part'][]): number =>
  blocks.reduce((total, { part, tokens }) => total + (parts.includes(part) ? tokens : 0), 0)
