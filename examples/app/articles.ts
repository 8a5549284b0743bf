import { client, EMBEDDING_MODEL } from './models.ts'

const ARTICLES = [
  'Invoices can be exported as PDF or CSV under Billing, then Export. Exports are sent by email within five minutes.',
  'To reset your password, choose Forgot password on the sign-in page. The link in the email works for one hour.',
  'Orders ship within two working days. A tracking link is emailed when the parcel leaves the warehouse.',
  'You can return an item within 30 days of delivery. Refunds reach the original payment method in a week.',
  'A subscription can be cancelled under Account, then Plan. It stays active until the end of the paid month.',
  'Two-factor authentication is under Account, then Security. Keep the recovery codes somewhere safe.',
  'We deliver to the EU, the UK and the US. Delivery is free for orders above 50 euros.',
]

async function embed(input: string[]): Promise<number[][]> {
  const { data } = await client.embeddings.create({ model: EMBEDDING_MODEL, input })
  return data.map(({ embedding }) => embedding)
}

let index: Promise<number[][]> | undefined

export async function findArticles(question: string, most = 2): Promise<string[]> {
  index ??= embed(ARTICLES)
  const [vectors, [asked = []]] = await Promise.all([index, embed([question])])
  const similarity = (vector: number[] = []) => vector.reduce((sum, value, i) => sum + value * (asked[i] ?? 0), 0)
  return ARTICLES.map((text, i) => ({ text, score: similarity(vectors[i]) }))
    .sort((a, b) => b.score - a.score)
    .slice(0, most)
    .map(({ text }) => text)
}
