const items = [{ name: "Tea", price: 3.5 }, { name: "Scone", price: 2.25 }];
