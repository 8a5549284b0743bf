// The experiments that `fitProfile` runs against a server.

import { BRIEF_TOKENS } from '../../request/driver.ts'
import { type Pace, timeOutput } from '../../result/server-pace.ts'
import { median } from '../../stats/summary.ts'
import { now } from '../../support/clock.ts'
import { fail } from '../../support/errors.ts'
import { countAtOnce, round } from './estimate.ts'
import type { FitCall, Prober } from './prober.ts'

/**
 * Prompt lengths in tokens. The last two are tried only on a fast server. None is just above a multiple of 512, which
 * would leave the server a small final batch.
 */
const LENGTHS = [40, 200, 700, 2200, 4350, 8450]
const ALWAYS_TRIED = 2000
const QUICK_MS = 3000
/** A length is measured up to three times, while that takes no longer than this. */
const REPEATS = { most: 3, withinMs: 6000 }
const MOST_BYTES_PER_TOKEN = 20
const ANSWER_TOKENS = 32
/** Context reserved for the question, the chat template and the answer. */
const ROOM_TOKENS = 200

/** Samples of the non-prose text that prompts contain. Each kind has a different number of bytes per token. */
const SAMPLE_TEXTS = [
  `## Refund policy
- Verify the customer's identity (e-mail address and postcode) before disclosing any account details.
- Chargebacks, duplicate invoices and suspected fraud must be escalated to Tier 2 immediately.
- Never promise reimbursement for perishable, personalised or discontinued merchandise.

Respond concisely and professionally. Cite the relevant knowledge-base article, if one exists.`,

  `| plan   | seats | \`limit\` | support                          |
| ------ | ----- | ------- | -------------------------------- |
| \`free\` | 3     | 10%     | [The forum](forum.md#questions)  |
| \`team\` | 25    | 80%     | By e-mail (\`help\`), **weekdays** |`,

  `The scheduler partitions incoming transactions across replicas, and retries idempotent operations with exponential backoff.
Latency deteriorates noticeably whenever compaction coincides with a checkpoint, although throughput remains acceptable.
Maria Okafor, who maintains the Lisbon cluster, recommends provisioning additional storage before the migration in September.`,

  `export async function loadInvoices(customerId: string, { limit = 20 }: PageOptions) {
  const response = await httpClient.get(\`/customers/\${customerId}/invoices\`, { params: { limit } })
  if (!response.ok) throw new NotFoundError(customerId)
  return response.items.filter((invoice) => invoice.dueAt < Date.now())
}`,

  JSON.stringify([
    { id: 1042, sku: 'KB-7731', price: 19.5, tags: ['new', 'wireless'], shipped_at: '2024-03-18' },
    { id: 1079, sku: 'MN-2209', price: 249, tags: ['refurbished'], shipped_at: null },
  ]),

  `ご注文の商品は明日発送されます。请在设置页面更改您的密码。
Ваш заказ будет доставлен в пятницу. Votre réservation a été annulée.`,
]

/** Sends varied prompts, from which the token weights are fitted later. Returns the bytes per token of prose. */
export async function surveyTokens(prober: Prober): Promise<number> {
  const system = prober.newText(60)
  const exchange = ['user', 'assistant'].map((role) => ({ role, content: 'Yes, please.' }))
  await prober.ask({})
  await prober.ask({ system, earlier: [...exchange, ...exchange] })
  for (const text of SAMPLE_TEXTS) await prober.ask({ system, text })
  const [short, long] = [await prober.ask({ system }), await prober.ask({ system, text: prober.newText(900) })]
  const [bytes, tokens] = [long.prompt.text.length - short.prompt.text.length, long.promptTokens - short.promptTokens]
  // With such a low token count, the longer prompts would be megabytes in size.
  if (tokens * MOST_BYTES_PER_TOKEN < bytes)
    fail(
      `fitProfile(): the server counted ${short.promptTokens} prompt tokens, and ${long.promptTokens} for ${bytes} more bytes, so its counts are not real. Fit the server behind it, or another route.`,
    )
  return bytes / tokens
}

interface LengthProbes {
  bytes: number
  /** `cold` calls have a new system prompt. The others repeat it, followed by a short, a medium and a long question. */
  cold: FitCall[]
  repeated: FitCall[]
  longer: FitCall[]
  long: FitCall[]
}

/** The answer length that takes about a second at the latest call's rate. */
function chooseAnswerTokens({ all }: Prober): number {
  const tokens = Math.round(1000 / (all.at(-1)?.tokenMs ?? 1))
  return Math.max(BRIEF_TOKENS, Math.min(ANSWER_TOKENS, tokens))
}

/** `undefined` if the server refuses so long a prompt. */
async function surveyDepth(prober: Prober, bytes: number, mayRefuse: boolean): Promise<LengthProbes | undefined> {
  const depth: LengthProbes = { bytes, cold: [], repeated: [], longer: [], long: [] }
  const beganMs = now()
  do {
    const question = { system: prober.newText(bytes), maxTokens: chooseAnswerTokens(prober) }
    const cold = mayRefuse && depth.cold.length === 0 ? await prober.attempt(question) : await prober.ask(question)
    if ('kind' in cold) return undefined
    depth.cold.push(cold)
    const again = { ...question, isRepeat: true }
    const repeated = await prober.ask(again)
    depth.repeated.push(repeated)
    // Without a cache, each of these would take as long as the first.
    if (cold.ttftMs > QUICK_MS && !isHit(repeated, cold)) break
    if (repeated.ttftMs < QUICK_MS) {
      depth.repeated.push(await prober.ask(again), await prober.ask(again))
      depth.longer.push(await prober.ask({ ...again, text: prober.newText(140) }))
    }
    depth.long.push(await prober.ask({ ...again, text: prober.newText(480) }))
  } while (depth.cold.length < REPEATS.most && now() - beganMs < REPEATS.withinMs)
  return depth
}

export async function surveyDepths(prober: Prober, bytesPerToken: number, mostTokens: number, asked?: number) {
  const longest = Math.min(mostTokens - ROOM_TOKENS, asked ?? Infinity)
  const lengths = [
    ...LENGTHS.filter((tokens) => tokens < 0.8 * longest),
    ...(Number.isFinite(longest) ? [longest] : []),
  ]
  const depths: LengthProbes[] = []
  for (const tokens of lengths) {
    const isSlow = (depths.at(-1)?.cold[0]?.ttftMs ?? 0) > QUICK_MS
    const isCovered = (depths.at(-1)?.cold[0]?.promptTokens ?? 0) >= ALWAYS_TRIED
    if (!asked && isCovered && (isSlow || tokens > Math.max(...LENGTHS))) break
    const depth = await surveyDepth(prober, Math.max(1, tokens) * bytesPerToken, depths.length > 1)
    if (!depth) break
    depths.push(depth)
  }
  return depths
}

/** Whether a repeated prompt hit the cache, judged by the server's cached token count or by a much lower TTFT. */
export function isHit(again: FitCall | undefined, first: FitCall): boolean {
  if (!again) return false
  return (again.cachedTokens ?? 0) > again.promptTokens / 2 || again.ttftMs < 0.6 * first.ttftMs
}

const TRIED_PROMPTS = 6
/** The cache size to assume when none of the tried prompts was evicted. */
const MANY_PROMPTS = 64

/** Finds how many prompts the cache keeps. It sends several, then repeats them newest first until one misses. */
export async function surveyCache(prober: Prober, bytes: number): Promise<number> {
  const sent: { system: string; first: FitCall }[] = []
  for (let i = 0; i < TRIED_PROMPTS; i++) {
    const system = prober.newText(bytes)
    sent.unshift({ system, first: await prober.ask({ system }) })
  }
  for (const [held, { system, first }] of sent.entries())
    if (!isHit(await prober.ask({ system }), first)) return Math.max(1, held)
  return MANY_PROMPTS
}

const BATCHES = [6, 24, 96]

/** Finds how many calls the server processes in parallel, by sending larger batches until some calls queue or fail. */
export async function surveySlots(prober: Prober, pace: Pace) {
  let found = { slots: 1, sharing: 0, streams: 1 }
  for (const streams of BATCHES) {
    const outcomes = await Promise.all(
      Array.from({ length: streams }, () => prober.attempt({ maxTokens: ANSWER_TOKENS })),
    )
    const batch = outcomes.flatMap((outcome) => ('kind' in outcome ? [] : outcome))
    const slots = Math.max(found.slots, countAtOnce(batch))
    // Use the first calls, because the last ones may have run alone.
    const earliest = batch.toSorted((a, b) => a.outputSpan[0] - b.outputSpan[0]).slice(0, slots)
    const slowdown =
      median(earliest.map((one) => one.tokenMs && one.tokenMs / timeOutput(pace, one.promptTokens, 1))) ?? 1
    found = { slots, streams, sharing: slots > 1 ? round(Math.max(0, (slowdown - 1) / (slots - 1))) : 0 }
    if (slots < streams) break
  }
  return found
}
