// Estimates tokens without a tokenizer, for any model. A twin uses its own fitted weights instead.

import { onDemand } from '../../support/on-demand.ts'
import { RecentResults } from '../../support/recent-results.ts'
import type { CacheRules } from './cache-rules.ts'

/** Hundredths of a token for each character. They are summed, so a longer text never has fewer tokens. */
const ASCII_WEIGHTS = Uint8Array.from({ length: 128 }, (_, code) => {
  const character = String.fromCharCode(code)
  if (/[a-z ]/.test(character)) return 20
  return /[A-Z]/.test(character) ? 30 : /\d/.test(character) ? 65 : 50
})
/** Greek, Cyrillic, Hebrew, Arabic and accented letters come before this code. Chinese, Japanese and emoji come after it. */
const FIRST_WIDE_CODE = 0x800

function weighText(text: string): number {
  let weight = 0
  for (let i = 0; i < text.length; i++) {
    const code = text.charCodeAt(i)
    weight += code < 128 ? (ASCII_WEIGHTS[code] as number) : code < FIRST_WIDE_CODE ? 26 : 70
  }
  return Math.ceil(weight / 100)
}

const estimates = new RecentResults<number>()

export const estimateTextTokens = (text: string): number =>
  text.length < 1000 ? weighText(text) : estimates.get(text, () => weighText(text))

/** For an image whose bytes are not in the request, or cannot be read. */
const ASSUMED_SIZE = { width: 1024, height: 1024 }
/** A JPEG's dimensions can follow several blocks of metadata. */
const HEADER_CHARACTERS = 1_000_000

/** Rough rates, which exist so that an attachment that grows is noticed. */
const BYTES_PER_TOKEN = { text: 4, document: 100, recording: 500 }
const MIN_ATTACHMENT_TOKENS = 1000

export type AttachmentKind = keyof typeof BYTES_PER_TOKEN

export function estimateAttachmentTokens(base64: string, kind: AttachmentKind): number {
  const tokens = Math.ceil(Buffer.byteLength(base64, 'base64') / BYTES_PER_TOKEN[kind])
  return kind === 'text' ? tokens : Math.max(MIN_ATTACHMENT_TOKENS, tokens)
}

/** `source` is base64, a data URL, or the address or id of an image. */
function readDimensions(source: string): { width: number; height: number } {
  const header = source.slice(0, HEADER_CHARACTERS).replace(/^data:[^,]*,/, '')
  const { imageSize } = onDemand('image-size')
  try {
    const size = imageSize(Buffer.from(header, 'base64'))
    return size.width > 0 && size.height > 0 ? size : ASSUMED_SIZE
  } catch {
    return ASSUMED_SIZE
  }
}

/** Follows each provider's published formula. Unknown models take OpenAI's. */
export function estimateImageTokens(source: string, detail: string | undefined, family: CacheRules['family']): number {
  const { width, height } = readDimensions(source)
  const [short, long] = [Math.min(width, height), Math.max(width, height)]
  const countTiles = (side: number, scale = 1) =>
    Math.ceil(Math.round(short * scale) / side) * Math.ceil(Math.round(long * scale) / side) || 1
  if (family === 'anthropic') return Math.ceil(Math.min(short * long * Math.min(1, 1568 / long) ** 2, 1_150_000) / 750)
  if (family === 'gemini') return detail === 'low' ? 64 : detail === 'medium' ? 256 : 258 * countTiles(768)
  if (detail === 'low') return 85
  const tiled = 85 + 170 * countTiles(512, Math.min(1, 2048 / long, 768 / short))
  return detail === 'original' ? Math.max(tiled, countTiles(32)) : tiled
}
