const data = await (await fetch("data.json")).json();
const pounds = (amount) => `£${amount.toLocaleString("en-GB")}`;
const highest = Math.max(...data.quarters.map((quarter) => quarter.revenue));

document.querySelector("#chart").innerHTML = data.quarters
  .map(({ name, revenue }) => `
    <div><div class="bar" style="height: ${(200 * revenue) / highest}px"></div>${name}</div>`)
  .join("");

document.querySelector("#quarters").innerHTML = data.quarters
  .map(({ name, revenue, costs }) => `
    <tr>
      <th scope="row">${name}</th>
      <td>${pounds(revenue)}</td>
      <td>${pounds(costs)}</td>
      <td>${pounds(revenue - costs)}</td>
    </tr>`)
  .join("");

const sum = (field) => data.quarters.reduce((total, quarter) => total + quarter[field], 0);
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const show = (id, text) => (document.getElementById(id).textContent = text);
const revenue = sum("revenue");
const profit = revenue - sum("costs");

show("total-revenue", pounds(revenue));
show("total-profit", pounds(profit));
show("margin", percent(profit / revenue));
show("growth", percent(revenue / data.previousYearRevenue - 1));

const best = data.quarters.find((quarter) => quarter.revenue === highest);
show("summary", `Revenue reached ${pounds(revenue)} this year, and ${best.name} was our strongest quarter.`);
