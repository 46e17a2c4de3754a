const items = [{ name: "Soup", price: 6 }, { name: "Bread", price: 1.1 }];
